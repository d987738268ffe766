//! `base64` and PEM break their lines, at any place in a secret. This takes those breaks out again.

/// The shortest line that an encoder in common use makes. No break after a shorter one is a wrap.
pub(crate) const MIN_WRAPPED_LINE: usize = 60;

pub(crate) struct Unwrapped {
    pub text: Vec<u8>,
    /// For each byte that was taken out, the offset in `text` of the byte that followed it.
    gaps: Vec<usize>,
}

impl Unwrapped {
    /// `None` if the text has no wrapped line.
    pub fn of(wrapped: &[u8]) -> Option<Self> {
        let mut unwrapped = Self { text: Vec::new(), gaps: Vec::new() };
        let mut copied = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', wrapped).filter(|&end| is_wrap(wrapped, end)) {
            unwrapped.text.extend_from_slice(&wrapped[copied..end]);
            unwrapped.gaps.push(unwrapped.text.len());
            copied = end + 1;
        }
        if unwrapped.gaps.is_empty() {
            return None;
        }
        unwrapped.text.extend_from_slice(&wrapped[copied..]);
        Some(unwrapped)
    }

    /// Where a byte of `text` was before.
    pub fn original_offset(&self, offset: usize) -> usize {
        offset + self.gaps.partition_point(|&gap| gap <= offset)
    }
}

fn is_wrap(text: &[u8], end: usize) -> bool {
    let line = &text[..end];
    let line = line.strip_suffix(b"\r").filter(|_| text[end] == b'\n').unwrap_or(line);
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    line.last_chunk::<MIN_WRAPPED_LINE>().is_some_and(|tail| tail.iter().rev().all(is_encoded))
}

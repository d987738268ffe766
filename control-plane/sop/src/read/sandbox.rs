//! Reads a node's `sandbox`.

use super::{Fields, fields, network, scalars};
use crate::diagnostic::{Diagnostic, Problems};
use crate::yaml::{Content, Value};
use crate::{Image, Sandbox};

/// Below these, not even a shell starts.
const MIN_MEMORY_BYTES: u64 = 8 << 20;
const MIN_PIDS: u32 = 4;
/// The kernel's own ceiling.
const MAX_PIDS: u32 = 1 << 22;

impl Sandbox {
    /// From keys with their values, as a command line gives them.
    pub fn from_options(options: &[(&str, &str)]) -> Result<Self, String> {
        fields::from_options(options, read)
    }
}

pub(super) fn read(value: &Value, problems: &Problems) -> Option<Sandbox> {
    let mut fields = Fields::of(value, "`sandbox`", problems)?;
    let sandbox = Sandbox {
        cpu_millis: fields.optional("cpu", cpu_millis),
        memory_bytes: fields.optional("memory", memory_bytes),
        pids: fields.optional("pids", |value| scalars::count(value, MIN_PIDS..=MAX_PIDS)),
        disk_bytes: fields.optional("disk", room),
        log_bytes: fields.optional("log", room),
        network: fields.optional("network", network::read).unwrap_or_default(),
        image: fields.take("image").and_then(|value| image(value, problems)),
    };
    fields.finish();
    Some(sandbox)
}

fn cpu_millis(value: &Value) -> Result<u32, Diagnostic> {
    scalars::parsed(value, "a number of cores from 0.01 to 4096", "`2` or `0.5`", |text| {
        let millis = match text.strip_suffix('m') {
            Some(millis) => millis.parse().ok()?,
            None => text.parse::<f64>().ok()? * 1000.0,
        };
        (10.0..=4_096_000.0).contains(&millis).then_some(millis.round() as u32)
    })
}

fn memory_bytes(value: &Value) -> Result<u64, Diagnostic> {
    match scalars::size(value)? {
        ..MIN_MEMORY_BYTES => {
            let remedy = format!("allow at least {}MiB", MIN_MEMORY_BYTES >> 20);
            Err(Diagnostic::error(value.span, "no program starts in so little memory", remedy))
        }
        bytes => Ok(bytes),
    }
}

/// A node that may write or print nothing at all was not meant.
fn room(value: &Value) -> Result<u64, Diagnostic> {
    match scalars::size(value)? {
        0 => Err(Diagnostic::error(value.span, "a limit cannot be zero", "raise it, or remove the key")),
        bytes => Ok(bytes),
    }
}

fn image(value: &Value, problems: &Problems) -> Option<Image> {
    if !matches!(value.content, Content::Map(_)) {
        return Some(Image { name: problems.keep(image_name(value))?, credentials: None });
    }
    let mut fields = Fields::of(value, "`image`", problems)?;
    let name = fields.required("name", "registry.example.com/team/build:1", image_name);
    let credentials = fields.optional("credentials", scalars::variable_name);
    fields.finish();
    Some(Image { name: name?, credentials })
}

fn image_name(value: &Value) -> Result<String, Diagnostic> {
    let example = "`debian:12`, or as an absolute path on the runner: `/srv/images/build.tar`";
    scalars::parsed(value, "an image", example, |text| {
        let is_reference = text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || "._-/:@".contains(character))
            && !text.contains("://");
        (text.starts_with('/') || is_reference).then(|| text.to_owned())
    })
}

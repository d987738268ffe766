//! From ranked sections to one prompt.

use std::cmp::Reverse;

use baton_proto::v1::PromptSection;

/// About 100,000 tokens, which leaves half of a small context for the work.
const MAX_PROMPT_BYTES: usize = 400 << 10;

pub fn assemble(sections: &[PromptSection]) -> String {
    assemble_within(sections, MAX_PROMPT_BYTES)
}

fn assemble_within(sections: &[PromptSection], max_bytes: usize) -> String {
    let mut sections = sections.to_vec();
    let mut excess = sections.iter().map(|section| section.text.len()).sum::<usize>().saturating_sub(max_bytes);
    let mut least_needed_first: Vec<_> = sections.iter_mut().collect();
    least_needed_first.sort_by_key(|section| Reverse(section.rank));
    for section in least_needed_first {
        let cut = excess.min(section.text.len());
        section.text = crate::shorten(&section.text, section.text.len() - cut);
        excess -= cut;
    }
    let parts: Vec<_> =
        sections.iter().map(|section| format!("# {}\n\n{}\n", section.title, section.text.trim_end())).collect();
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_rank_is_cut_first_and_the_order_stays() {
        let section = |title: &str, text: &str, rank| PromptSection { title: title.into(), text: text.into(), rank };
        let sections = [section("Files", "abcdef", 2), section("Task", "do it", 0)];
        assert_eq!(assemble_within(&sections, 11), "# Files\n\nabcdef\n\n# Task\n\ndo it\n");
        assert_eq!(assemble_within(&sections, 7), "# Files\n\nab\n[4 more bytes]\n\n# Task\n\ndo it\n");
    }
}

//! From ranked sections to one prompt.

use std::cmp::Reverse;

use baton_proto::v1::{DeclaredOutput, PromptSection};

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

/// Names the tool, since a runtime may keep MCP tools out of sight until they are asked for.
pub fn verdict_section(tool: &str, outputs: &[DeclaredOutput]) -> PromptSection {
    let mut text = format!("Before you finish, call the tool `{tool}` with your decision and your reason.");
    if !outputs.is_empty() {
        text += " With a pass, give these `outputs`:\n";
    }
    for DeclaredOutput { name, json_type, description, required } in outputs {
        let optional = if *required { "" } else { ", optional" };
        text += format!("\n- `{name}` ({json_type}{optional}) {description}").trim_end();
    }
    PromptSection { title: "Your verdict".to_owned(), text, rank: 0 }
}

pub fn reminder(tool: &str) -> String {
    format!("You have given no verdict, and this step cannot end without one. Call the tool `{tool}` now.")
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

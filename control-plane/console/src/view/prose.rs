//! What people and agents wrote.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// HTML in it is shown as text, and an image as a link, since loading one would tell its host of the reader.
pub fn markdown(text: &str) -> Markup {
    let events =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(|event| match event {
            Event::Html(source) | Event::InlineHtml(source) => Event::Text(source),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
                Event::Start(Tag::Link { link_type, dest_url, title, id })
            }
            Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
            other => other,
        });
    let mut unchecked = String::new();
    pulldown_cmark::html::push_html(&mut unchecked, events);
    html! { .prose { (PreEscaped(ammonia::clean(&unchecked))) } }
}

/// The services word their errors for the middle of a line.
pub fn sentence(text: &str) -> String {
    let mut characters = text.chars();
    let start: String = characters.next().into_iter().flat_map(char::to_uppercase).collect();
    let stop = if text.ends_with(['.', '?']) { "" } else { "." };
    format!("{start}{}{stop}", characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_runs_nothing_and_loads_nothing() {
        let shown = markdown("**a** <script>b</script> [c](javascript:d) ![e](https://example.test/f.png)").0;
        assert!(shown.contains("<strong>a</strong> &lt;script&gt;b"), "{shown}");
        assert!(!shown.contains("javascript:") && !shown.contains("<img"), "{shown}");
    }
}

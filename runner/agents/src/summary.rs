//! What an agent has done, for a new conversation where the old one cannot be resumed. It is made
//! from the events, so it costs no model request.

use baton_proto::v1::agent_event::Kind;

use crate::events::shorten;

const MAX_BYTES: usize = 32 << 10;
const MAX_WORDS_BYTES: usize = 2000;
const MAX_TOOL_BYTES: usize = 300;

/// The latest steps, one after the other.
#[derive(Debug, Clone, Default)]
pub struct Summary(pub String);

impl Summary {
    pub fn note(&mut self, event: &Kind) {
        let entry = match event {
            Kind::Text(text) => format!("You said: {}", shorten(text.trim(), MAX_WORDS_BYTES)),
            Kind::ToolCall(call) => format!("You called {}: {}", call.name, shorten(call.argument(), MAX_TOOL_BYTES)),
            Kind::ToolResult(result) if result.error => {
                format!("That failed: {}", shorten(&result.content, MAX_TOOL_BYTES))
            }
            Kind::ToolResult(_) | Kind::Output(_) => return,
        };
        self.0 += &format!("- {}\n", entry.trim_end().replace('\n', "\n  "));
        while self.0.len() > MAX_BYTES {
            let oldest = self.0.find("\n- ").map_or(self.0.len(), |end| end + 1);
            self.0.drain(..oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_steps_make_way() {
        let mut summary = Summary::default();
        (0..5000).for_each(|step| summary.note(&Kind::Text(format!("step\n{step}"))));
        assert!(summary.0.len() <= MAX_BYTES);
        assert!(summary.0.starts_with("- You said: step\n  3") && summary.0.ends_with("  4999\n"));
    }
}

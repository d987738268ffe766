//! Prints what an agent tells of its turn as Baton's events.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus};
use baton_agents::native::Event;

use crate::print;

#[derive(Default)]
pub(super) struct Updates {
    /// A message comes in pieces.
    unsaid: String,
    /// Those that have not ended, by id, and whether each was shown.
    calls: HashMap<String, (ToolCall, bool)>,
}

impl Updates {
    pub fn show(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.unsaid += text_of(&chunk.content),
            SessionUpdate::ToolCall(call) => self.follow(call, false),
            SessionUpdate::ToolCallUpdate(update) => {
                let unheard_of = || (ToolCall::new(update.tool_call_id.clone(), "tool"), false);
                let (mut call, is_shown) = self.calls.remove(&*update.tool_call_id.0).unwrap_or_else(unheard_of);
                call.update(update.fields);
                self.follow(call, is_shown);
            }
            _ => {}
        }
    }

    pub fn end_message(&mut self) {
        if !self.unsaid.is_empty() {
            print(&Event::Text { text: std::mem::take(&mut self.unsaid) });
        }
    }

    /// A call that is pending may not have its arguments yet.
    fn follow(&mut self, call: ToolCall, was_shown: bool) {
        self.end_message();
        let (id, has_begun) = (call.tool_call_id.to_string(), call.status != ToolCallStatus::Pending);
        if has_begun && !was_shown {
            let input = call.raw_input.clone().unwrap_or_default();
            print(&Event::ToolCall { id: id.clone(), name: call.title.clone(), input });
        }
        if matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            let content = call.content.iter().map(describe).collect::<Vec<_>>().join("\n");
            print(&Event::ToolResult { id, content, error: call.status == ToolCallStatus::Failed });
        } else {
            self.calls.insert(id, (call, has_begun || was_shown));
        }
    }
}

fn text_of(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(content) = block { &content.text } else { "[not text]" }
}

fn describe(content: &ToolCallContent) -> String {
    match content {
        ToolCallContent::Content(content) => text_of(&content.content).to_owned(),
        ToolCallContent::Diff(diff) => format!("changed {}", diff.path.display()),
        _ => String::new(),
    }
}

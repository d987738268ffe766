//! An agent's way to its task and to lessons: its tools' calls go up, and new comments come down.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use baton_gateway::{Asked, ToolLine};
use baton_proto::v1::use_tool_request::Tool;
use baton_secrets::Secrets;
use tokio::runtime::Handle;

use crate::attempt::sequence::Stage;
use crate::attempt::{Error, Remote, Result};

pub(super) fn line(remote: Remote, secrets: Arc<Secrets>) -> Arc<ToolLine> {
    let calls = AtomicU32::new(1);
    Arc::new(move |asked| {
        // In the API, a request without a tool reads the task.
        let mut tool = match asked {
            Asked::ReadTask => None,
            Asked::Call(tool) => Some(tool),
        };
        let unmasked = tool.clone();
        for text in tool.iter_mut().flat_map(texts_of) {
            *text = secrets.mask(text);
        }
        if matches!(tool, Some(Tool::Remember(_))) && tool != unmasked {
            return Box::pin(async { Err("it holds a secret: name the variable that has it instead".to_owned()) });
        }
        let (remote, call) = (remote.clone(), calls.fetch_add(1, Ordering::Relaxed));
        Box::pin(async move {
            remote.use_tool(call, tool).await.map_err(|error| match error {
                Error::Refused(why) => why,
                other => other.to_string(),
            })
        })
    })
}

fn texts_of(tool: &mut Tool) -> Vec<&mut String> {
    match tool {
        Tool::Comment(text) | Tool::SearchMemory(text) => vec![text],
        Tool::Remember(new) => vec![&mut new.text, &mut new.reason],
        Tool::SetCriteria(given) => given.criteria.iter_mut().collect(),
        Tool::Propose(new) => [&mut new.title, &mut new.description].into_iter().chain(&mut new.criteria).collect(),
    }
}

/// A task's thread, and how much of it the agent has read.
pub(super) struct Thread {
    pub remote: Remote,
    pub cursor: u64,
}

impl Thread {
    /// Blocks. `None` if nothing is new, or if the sandbox is being stopped.
    pub fn news(&mut self, stage: &Stage<'_>) -> Result<Option<String>> {
        let reading = stage.stopping().run_until_cancelled(self.remote.read_comments(self.cursor));
        let Some(news) = Handle::current().block_on(reading).transpose()? else { return Ok(None) };
        self.cursor = news.cursor;
        Ok(Some(news.text).filter(|text| !text.is_empty()))
    }
}

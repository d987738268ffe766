//! The tool loop: ask the model, run the tools that it calls, and go on until it calls none.

mod compaction;
mod history;
mod model;
mod tools;

use anyhow::ensure;
use baton_agents::Launch;
use baton_agents::native::Event;

use self::history::{Call, Entry, History, Outcome, Part};
use self::model::{Fault, Model, Reply, Request};
use self::tools::Toolbox;
use crate::print;

const INSTRUCTIONS: &str = "You are a coding agent, and work unattended in a git checkout at /workspace. Use your tools to \
    read, change and test the code. What you leave in /workspace is handed on, so you need not commit it. When the task \
    is done, say in a few sentences what you did, and call no tool.";
/// Most models take more, but charge more for it and attend less well.
const COMPACT_AT_TOKENS: u64 = 150_000;
const GO_ON: &str = "Your reply was cut off. Go on, in smaller steps.";
const MAX_CUTS_IN_A_ROW: u32 = 3;

pub(crate) async fn converse(launch: &Launch, session: Option<&str>, prompt: String) -> anyhow::Result<()> {
    let mut history = History::open(session)?;
    print(&Event::Session { id: history.id().to_owned() });
    let (model, toolbox) = (Model::new(launch)?, Toolbox::open(launch).await?);
    let system = format!("{INSTRUCTIONS}\n\n{}", launch.system_prompt);
    history.push(Entry::Prompt(prompt))?;

    let mut cuts = 0;
    loop {
        let request = Request { system: &system, tools: toolbox.descriptions(), entries: history.entries() };
        let Reply { parts, is_cut, context_tokens } = match model.ask(request).await {
            Err(Fault::ContextFull(words)) => {
                compaction::compact(&model, &mut history).await.map_err(|error| error.context(words))?;
                continue;
            }
            reply => reply?,
        };
        let calls = show(&parts);
        history.push(Entry::Reply(parts))?;
        cuts = if is_cut { cuts + 1 } else { 0 };
        ensure!(cuts <= MAX_CUTS_IN_A_ROW, "the model's replies keep being cut off: give it a larger context");
        match (calls.is_empty(), is_cut) {
            (true, false) => return Ok(()),
            (true, true) => history.push(Entry::Note(GO_ON.to_owned()))?,
            (false, _) => run_all(calls, &toolbox, &mut history).await?,
        }
        if context_tokens > COMPACT_AT_TOKENS {
            compaction::compact(&model, &mut history).await?;
        }
    }
}

/// Prints a reply's words, and returns its calls.
fn show(parts: &[Part]) -> Vec<Call> {
    let mut calls = Vec::new();
    for part in parts {
        match part {
            Part::Text(text) => print(&Event::Text { text: text.clone() }),
            Part::Call(call) => calls.push(call.clone()),
            Part::Thought { .. } | Part::SealedThought(_) => {}
        }
    }
    calls
}

async fn run_all(calls: Vec<Call>, toolbox: &Toolbox, history: &mut History) -> anyhow::Result<()> {
    for call in calls {
        print(&Event::ToolCall { id: call.id.clone(), name: call.name.clone(), input: call.input().into() });
        let (content, error) = match toolbox.run(&call).await {
            Ok(content) => (content, false),
            Err(problem) => (format!("{problem:#}"), true),
        };
        print(&Event::ToolResult { id: call.id.clone(), content: content.clone(), error });
        history.push(Entry::Outcome(Outcome { id: call.id, content, error }))?;
    }
    Ok(())
}

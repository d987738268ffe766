//! What an agent is given to learn from, as files in /baton/out/study.

use std::path::Path;

use baton_proto::json;
use baton_proto::v1::task_entry::Happening;
use baton_proto::v1::{
    Lesson, ListLessonsRequest, LogCursor, Node, Performance, ReadAgentEventsRequest, StudyWorkRequest,
};

use crate::client::Client;
use crate::view::Word;
use crate::{files, print};

const FOLDER: &str = "/baton/out/study";
const MAX_CONVERSATION_BYTES: usize = 16 << 10;
const MAX_ATTEMPTS_OF_A_RUN: usize = 8;
const MAX_TEXT_CHARS: usize = 4000;

pub fn write(name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    files::write(&Path::new(FOLDER).join(name), content.as_ref())
}

/// One file for each run. Returns their number.
pub async fn write_runs(client: &Client, request: StudyWorkRequest) -> anyhow::Result<usize> {
    let mut performances = client.performances().study_work(request).await?.into_inner().performances;
    performances.sort_by(|one, other| one.run.cmp(&other.run));
    let runs: Vec<_> = performances.chunk_by(|one, other| one.run == other.run).collect();
    for attempts in &runs {
        write(&format!("runs/{}.md", attempts[0].run), report_on(client, attempts).await?)?;
    }
    Ok(runs.len())
}

/// The newest. Those that are given to an agent need not be learnt again.
pub async fn write_lessons(client: &Client, request: ListLessonsRequest) -> anyhow::Result<()> {
    let lessons = client.memory().list_lessons(request).await?.into_inner().lessons;
    let line = |lesson: Lesson| {
        let fixed = if lesson.locked || lesson.pinned { ", locked" } else { "" };
        let scope = lesson.scope.unwrap_or_default().word();
        format!("- {} ({scope}, confidence {:.2}{fixed}): {}\n", lesson.id, lesson.confidence, lesson.text)
    };
    write("lessons.md", format!("# Lessons\n\n{}", lessons.into_iter().map(line).collect::<String>()))
}

async fn report_on(client: &Client, attempts: &[Performance]) -> anyhow::Result<String> {
    let (run, nodes) = client.run(&attempts[0].run).await?;
    let mut text = format!("# The run {} of `{}`: {}\n", run.id, run.sop, run.status().word());
    for (name, value) in json::from_struct(run.inputs.unwrap_or_default()) {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text += &format!("\n{name}: {value:.MAX_TEXT_CHARS$}\n");
    }
    text += "\n## Verdicts\n\n";
    text.extend(nodes.iter().map(verdicts_of));
    for child in nodes.iter().flat_map(|node| &node.child_runs).take(MAX_ATTEMPTS_OF_A_RUN) {
        text.extend(client.run(child).await?.1.iter().map(verdicts_of));
    }
    if !attempts[0].task.is_empty() {
        text += &format!("\n## The thread of {}\n\n", attempts[0].task);
        for entry in client.thread(&attempts[0].task).await? {
            if let Some(Happening::Comment(comment)) = entry.happening {
                text += &format!("- {}: {comment:.MAX_TEXT_CHARS$}\n", entry.principal);
            }
        }
    }
    for performance in attempts.iter().take(MAX_ATTEMPTS_OF_A_RUN) {
        let Performance { node, attempt, role, model, .. } = performance;
        text += &format!(
            "\n## Attempt {attempt} of `{node}`, by `{role}` on {model}: {}\n\n",
            performance.appraisal().word()
        );
        // Retention may have taken its log.
        text += &conversation_of(client, performance).await.unwrap_or_default();
    }
    Ok(text)
}

fn verdicts_of(node: &Node) -> String {
    let mut lines = String::new();
    for opinion in node.verdicts.iter().filter_map(|verdict| verdict.opinion.as_ref()) {
        lines += &format!("- `{}`, {}: {:.MAX_TEXT_CHARS$}\n", node.id, opinion.decision().word(), opinion.reason);
        for finding in &opinion.findings {
            lines += &format!("  - {} ({}): {:.500}\n", finding.title, finding.category, finding.detail);
        }
    }
    lines
}

/// Its start, which answers any feedback, and its end.
async fn conversation_of(
    client: &Client,
    Performance { run, node, attempt, .. }: &Performance,
) -> anyhow::Result<String> {
    let cursor = Some(LogCursor { run: run.clone(), node: node.clone(), attempt: *attempt, offset: 0 });
    let mut messages =
        client.runs().read_agent_events(ReadAgentEventsRequest { cursor, follow: false }).await?.into_inner();
    let mut text = String::new();
    while let Some(message) = messages.message().await? {
        text.extend(message.events.iter().filter_map(|event| event.kind.as_ref()).map(print::agent_event));
        if text.len() > MAX_CONVERSATION_BYTES {
            let kept = MAX_CONVERSATION_BYTES / 2;
            text.replace_range(text.floor_char_boundary(kept)..text.ceil_char_boundary(text.len() - kept), "\n[…]\n");
        }
    }
    Ok(text)
}

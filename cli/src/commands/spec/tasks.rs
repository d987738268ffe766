//! `baton spec tasks`.

use std::collections::HashMap;

use baton_checks::spec::{Entry, Spec, file_of};
use baton_proto::v1::{CreateTaskRequest, LinkKind, TaskLink, TaskType};
use serde::Serialize;

use crate::client::{new_request_id, persistently};
use crate::commands::analysis::checkout::Checkout;
use crate::commands::upkeep::dedupe_prefix;
use crate::context::Context;
use crate::draft::Options;
use crate::exit::usage;
use crate::print;

#[derive(Serialize)]
struct Outcome {
    step: String,
    task: String,
    created: bool,
}

pub async fn add(context: &Context, checkout: &Checkout) -> anyhow::Result<()> {
    let spec = Spec::of(&checkout.tree()?)?;
    let steps = spec.steps_in_order()?;
    if steps.is_empty() {
        return Err(usage(format!("{} has no step: head each like `## P-1: Add the table`", file_of("plan"))));
    }
    let (client, run) = Options::default().for_task(context, None, TaskType::Unspecified).await?;
    let prefix = dedupe_prefix("plan");
    // `dedupe` alone would miss those that are done.
    let tasks = client.tasks_since(&run.project, None).await?.into_iter();
    let mut keys: HashMap<_, _> =
        tasks.filter_map(|it| Some((it.dedupe.strip_prefix(&prefix)?.to_owned(), it.key))).collect();

    let mut outcomes = Vec::new();
    for step in steps.iter().filter(|step| !step.is_done()) {
        let created = !keys.contains_key(&step.id);
        if created {
            let (project, dedupe) = (run.project.clone(), format!("{prefix}{}", step.id));
            let request = CreateTaskRequest { project, dedupe, run: Some(run.clone()), ..request_for(step, &keys) };
            let created = persistently(async || client.tasks().create_task(request.clone()).await).await?;
            keys.insert(step.id.clone(), created.task.unwrap_or_default().key);
        }
        outcomes.push(Outcome { step: step.id.clone(), task: keys[&step.id].clone(), created });
    }
    let row = |Outcome { step, task, created }| [step, task, if created { "added" } else { "was there" }.to_owned()];
    print::list(context.json, outcomes, "Each step is done.", ["STEP", "TASK", ""], row)
}

fn request_for(step: &Entry<'_>, keys: &HashMap<String, String>) -> CreateTaskRequest {
    let link =
        |other: &String| TaskLink { task: String::new(), kind: LinkKind::BlockedBy.into(), other: other.clone() };
    CreateTaskRequest {
        request_id: new_request_id(),
        // By the id in it, the brief finds the step.
        title: format!("{:.200}", format!("{}: {}", step.id, step.title)),
        description: format!("{:.16000}", step.text()),
        criteria: step.criteria(),
        links: step.ids("after").iter().filter_map(|id| keys.get(id)).map(link).collect(),
        ..CreateTaskRequest::default()
    }
}

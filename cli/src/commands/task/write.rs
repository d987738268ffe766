//! `baton task add` and `baton task edit`.

use std::path::PathBuf;

use baton_proto::v1::{
    self, AttachToTaskRequest, Attachment, CreateTaskRequest, Criteria, LinkKind, MoveTaskRequest, TaskLink, TaskType,
    UpdateTaskRequest,
};

use super::{move_card, report, standing, task, view};
use crate::arguments::Level;
use crate::client::{Client, new_request_id, persistently};
use crate::commands::account;
use crate::context::Context;
use crate::draft::{Options, read_attachment, text_or_file};
use crate::exit::usage;
use crate::print;

#[derive(clap::Args)]
pub struct Add {
    /// One line
    title: String,
    #[command(flatten)]
    fields: Fields,
    /// If an open task has this word, print its key and add none
    #[arg(long, value_name = "WORD")]
    dedupe: Option<String>,
    /// With `--dedupe`, a task that was dropped counts too
    #[arg(long, requires = "dedupe")]
    dedupe_dropped: bool,
    /// Take it out of the backlog at once
    #[arg(long)]
    start: bool,
}

#[derive(clap::Args)]
pub struct Edit {
    key: String,
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Take away the criterion with this number; may be repeated
    #[arg(long, value_name = "N")]
    drop_criterion: Vec<usize>,
    /// Take away its links to this task; may be repeated
    #[arg(long, value_name = "KEY")]
    unlink: Vec<String>,
    /// Take away the attachment of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    drop_attachment: Vec<String>,
}

#[derive(clap::Args)]
struct Fields {
    /// More about it, or @FILE to read that from a file
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// It names the SOP [default for a new task: feature]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<Kind>,
    /// Its place among the tasks that wait to start [default for a new task: normal]
    #[arg(long, value_name = "LEVEL")]
    priority: Option<Level>,
    /// Whose limit it counts against, and whose inbox it reaches [default for a new task: you]
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
    /// Add something that the work must achieve; may be repeated
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    criteria: Vec<String>,
    /// Add a file, which its nodes find in /baton/task; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    #[command(flatten)]
    links: Links,
    /// A file or a name, in place of its type's SOP
    #[arg(long)]
    sop: Option<String>,
    #[command(flatten)]
    run: Options,
}

#[derive(clap::Args)]
struct Links {
    /// A task that comes first, and whose work this one builds on; may be repeated
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    blocked_by: Vec<String>,
    /// The task that this one is a part of
    #[arg(long, value_name = "KEY")]
    parent: Option<String>,
    /// A task that this one follows from
    #[arg(long, value_name = "KEY")]
    derived_from: Option<String>,
    /// The task during which this one came to light
    #[arg(long, value_name = "KEY")]
    discovered_from: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Feature = TaskType::Feature as isize,
    Bug = TaskType::Bug as isize,
    Analysis = TaskType::Analysis as isize,
    Incident = TaskType::Incident as isize,
}

impl Fields {
    fn task_type(&self) -> TaskType {
        self.kind.and_then(|kind| TaskType::try_from(kind as i32).ok()).unwrap_or(TaskType::Unspecified)
    }
}

impl Links {
    fn messages(self) -> Vec<TaskLink> {
        let single = [
            (LinkKind::Parent, self.parent),
            (LinkKind::DerivedFrom, self.derived_from),
            (LinkKind::DiscoveredFrom, self.discovered_from),
        ];
        let all = self.blocked_by.into_iter().map(|key| (LinkKind::BlockedBy, Some(key))).chain(single);
        all.filter_map(|(kind, other)| Some(TaskLink { task: String::new(), kind: kind.into(), other: other? }))
            .collect()
    }
}

pub async fn add(context: &Context, Add { title, fields, dedupe, dedupe_dropped, start }: Add) -> anyhow::Result<()> {
    let task_type = fields.task_type();
    let (description, files) = (read_description(fields.description)?, read_attachments(&fields.attachments)?);
    let (client, run) = fields.run.for_task(context, fields.sop, task_type).await?;
    let request = CreateTaskRequest {
        project: run.project.clone(),
        request_id: new_request_id(),
        r#type: task_type.into(),
        title,
        description: description.unwrap_or_default(),
        priority: fields.priority.map_or(0, |level| level as i32),
        owner: fields.owner.unwrap_or_default(),
        criteria: fields.criteria,
        links: fields.links.messages(),
        dedupe: dedupe.unwrap_or_default(),
        dedupe_dropped,
        // Its first node must find its files.
        start: start && files.is_empty(),
        run: Some(run),
    };
    let create = async || persistently(async || client.tasks().create_task(request.clone()).await).await;
    let created = account::with_one_added(context, &client, &request.project, create).await?;
    let mut task = created.task.unwrap_or_default();
    if !context.json {
        say!("{}", task.key)?;
    }
    if created.existed {
        note!("A task has that word already, so none was added.");
    } else if !files.is_empty() {
        attach(&client, &task.key, files).await?;
        if start {
            task = move_card(context, MoveTaskRequest { task: task.key, ..MoveTaskRequest::default() }).await?;
        }
    }
    match (context.json, task.start_time) {
        (true, _) => print::json(&view::Task::from(&task))?,
        (false, Some(_)) => note!("{}", standing(&task)),
        (false, None) => note!("{} To start it: baton task start {}", standing(&task), task.key),
    }
    Ok(())
}

pub async fn edit(
    context: &Context,
    Edit { key, title, fields, drop_criterion, unlink, drop_attachment }: Edit,
) -> anyhow::Result<()> {
    let task_type = fields.task_type();
    let (description, files) = (read_description(fields.description)?, read_attachments(&fields.attachments)?);
    let client = Client::connect(context)?;
    let present = client.task(&key).await?;
    let v1::Task { key, criteria, .. } = present.task.unwrap_or_default();
    let mut request = UpdateTaskRequest {
        title,
        description,
        r#type: task_type.into(),
        priority: fields.priority.map_or(0, |level| level as i32),
        owner: fields.owner,
        criteria: new_criteria(criteria, &drop_criterion, fields.criteria)?,
        add_links: fields.links.messages(),
        remove_attachments: drop_attachment,
        ..UpdateTaskRequest::default()
    };
    for other in unlink {
        let own = present.links.iter().filter(|link| link.other.eq_ignore_ascii_case(&other) && link.task == key);
        let own: Vec<_> = own.cloned().collect();
        anyhow::ensure!(!own.is_empty(), "{key} has no link of its own to {other}: `baton task show {key}` lists them");
        request.remove_links.extend(own);
    }
    if fields.sop.is_some() || fields.run.are_given() {
        request.run = Some(fields.run.for_task(context, fields.sop, task_type).await?.1);
    }
    if request != UpdateTaskRequest::default() {
        client.tasks().update_task(UpdateTaskRequest { task: key.clone(), ..request }).await?;
    } else if files.is_empty() {
        return Err(usage("say what to change: see `baton task edit --help`"));
    }
    attach(&client, &key, files).await?;
    report(context, &task(&client, key).await?)
}

/// `None` if they stay as they are.
fn new_criteria(present: Vec<String>, dropped: &[usize], added: Vec<String>) -> anyhow::Result<Option<Criteria>> {
    if let Some(number) = dropped.iter().find(|number| !(1..=present.len()).contains(number)) {
        return Err(usage(format!("the task has no criterion {number}: `baton task show` numbers them")));
    }
    let is_changed = !dropped.is_empty() || !added.is_empty();
    let kept = present.into_iter().zip(1..).filter(|(_, number)| !dropped.contains(number)).map(|(text, _)| text);
    Ok(is_changed.then(|| Criteria { criteria: kept.chain(added).collect() }))
}

fn read_description(given: Option<String>) -> anyhow::Result<Option<String>> {
    given.map(|text| text_or_file(text, "the description")).transpose()
}

fn read_attachments(paths: &[PathBuf]) -> anyhow::Result<Vec<Attachment>> {
    paths.iter().map(|path| read_attachment(path)).collect()
}

async fn attach(client: &Client, key: &str, files: Vec<Attachment>) -> anyhow::Result<()> {
    for Attachment { name, content } in files {
        client.tasks().attach_to_task(AttachToTaskRequest { task: key.to_owned(), name, content }).await?;
    }
    Ok(())
}

//! `baton tracker`.

use baton_proto::v1::{self, JiraProject, ListTrackersRequest, PutTrackerRequest, RemoveTrackerRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::local::connect_or_start;
use crate::webhook::{Webhook, WithWebhook};
use crate::{hidden_input, print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a tracker, or change one; for Jira, the token comes from stdin
    Add(Add),
    /// List the project's trackers, and what is wrong with any
    List,
    /// Remove one; its tasks stay
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The registered repository that its tasks work on, and whose issues they are unless `--jira` is given
    #[arg(long, value_name = "NAME")]
    repo: String,
    /// The label that makes an issue a task
    #[arg(long, default_value = "baton")]
    label: String,
    /// Whose issues start by themselves, beside those of all who may push; may be repeated
    #[arg(long = "author", value_name = "LOGIN", value_delimiter = ',')]
    authors: Vec<String>,
    /// An applied or built-in SOP, in place of that of each task's type
    #[arg(long)]
    sop: Option<String>,
    /// The address of a Jira site
    #[arg(long, value_name = "URL", requires = "jira_project")]
    jira: Option<String>,
    /// The key of the project there
    #[arg(long, value_name = "KEY", requires = "jira")]
    jira_project: Option<String>,
    /// On Jira Cloud, the email address that the token belongs to
    #[arg(long, value_name = "EMAIL", requires = "jira")]
    jira_user: Option<String>,
}

#[derive(Serialize)]
struct Tracker {
    name: String,
    repository: String,
    label: String,
    authors: Vec<String>,
    sop: Option<String>,
    jira: Option<String>,
    jira_project: Option<String>,
    problem: Option<String>,
    set_by: String,
    set_time: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Add(arguments) => add(context, project, arguments).await,
        Command::List => list(context, project).await,
        Command::Remove { name } => {
            let request = RemoveTrackerRequest { project, name: name.clone() };
            Client::connect(context)?.integrations().remove_tracker(request).await?;
            note!("Removed the tracker `{name}`.");
            Ok(())
        }
    }
}

async fn add(context: &Context, project: String, arguments: Add) -> anyhow::Result<()> {
    let Add { name, repo: repository, label, authors, sop, jira, jira_project, jira_user } = arguments;
    let jira = jira.zip(jira_project).map(|(url, key)| JiraProject { url, key, user: jira_user.unwrap_or_default() });
    let token = if jira.is_some() { hidden_input::read("Token: ")? } else { String::new() };
    let who = match (jira.is_some(), authors.join(", ")) {
        (true, named) if named.is_empty() => "It names no `--author`, so all of them wait in the backlog.".to_owned(),
        (true, named) => format!("Those by {named} start by themselves."),
        (false, named) if named.is_empty() => "Those by people who may push start by themselves.".to_owned(),
        (false, named) => format!("Those by {named}, and by people who may push, start by themselves."),
    };
    let what = format!("the tracker `{name}`. Open issues with the label `{label}` become tasks. {who}");

    let tracker =
        v1::Tracker { name, repository, label, authors, sop: sop.unwrap_or_default(), jira, ..Default::default() };
    let request = PutTrackerRequest { project, tracker: Some(tracker), token };
    let put = connect_or_start(context).await?.integrations().put_tracker(request).await?.into_inner();
    let webhook = put.webhook.map(Webhook::from);
    if context.json {
        return print::json(&WithWebhook { added: Tracker::from(put.tracker.unwrap_or_default()), webhook });
    }
    note!("{} {what}", if put.replaced { "Changed" } else { "Added" });
    webhook.map_or(Ok(()), |webhook| webhook.show())
}

async fn list(context: &Context, project: String) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let request = ListTrackersRequest { project: project.clone(), ..Default::default() };
    let trackers = all_pages!(client.integrations(), list_trackers, request, trackers);
    let trackers: Vec<_> = trackers.into_iter().map(Tracker::from).collect();
    let row = |Tracker { name, repository, label, authors, sop, jira_project, .. }| {
        let issues = jira_project.map_or("its forge".to_owned(), |key| format!("Jira, {key}"));
        [name, repository, issues, label, authors.join(", "), sop.unwrap_or_default()]
    };
    let if_none = "The project has no trackers. `baton tracker add NAME --repo REPOSITORY` adds one.";
    let header = ["NAME", "REPOSITORY", "ISSUES", "LABEL", "AUTHORS", "SOP"];
    print::list_with_problems(context.json, trackers, if_none, header, row, |it| (&it.name, &it.problem))
}

impl From<v1::Tracker> for Tracker {
    fn from(tracker: v1::Tracker) -> Self {
        let v1::Tracker { name, repository, label, authors, sop, jira, problem, set_by, set_time } = tracker;
        let [sop, problem] = [sop, problem].map(view::non_empty);
        let (jira, jira_project) = jira.map(|jira| (jira.url, jira.key)).unzip();
        Self {
            name,
            repository,
            label,
            authors,
            sop,
            jira,
            jira_project,
            problem,
            set_by,
            set_time: view::rfc3339(set_time),
        }
    }
}

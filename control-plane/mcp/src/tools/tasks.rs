//! Reading, adding and changing tasks.

use baton_proto::v1::task_entry::Happening;
use baton_proto::v1::{
    self, CommentOnTaskRequest, CreateTaskRequest, GetTaskResponse, LinkKind, MoveTaskRequest, Task, TaskEntry,
    TaskLink, UpdateTaskRequest,
};
use baton_proto::word::Word;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::progress::Checkpoint;
use super::{section, short_line, when};
use crate::checkout::Source;
use crate::window::Window;
use crate::{Result, Server};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    /// Only those in this column, such as Backlog or Done. Leave it out for all that are open.
    column: String,
    /// Only those of this user.
    owner: String,
    /// Only those with this in their title.
    text: String,
    /// From the end of an earlier result.
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// Its key, such as WEB-12.
    task: String,
    /// From the end of an earlier result.
    #[serde(default)]
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewTask {
    /// One line.
    title: String,
    /// All that its implementer needs to know. They see nothing of your conversation.
    #[serde(default)]
    description: String,
    #[serde(default)]
    r#type: TaskType,
    /// Each a sentence that a reviewer can check by running something.
    #[serde(default)]
    criteria: Vec<String>,
    #[serde(default)]
    links: Vec<Link>,
    /// Give it to Baton's agents at once. Otherwise it waits in the backlog.
    #[serde(default)]
    start: bool,
    #[serde(flatten)]
    source: Source,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Changes {
    /// Its key.
    task: String,
    /// To add to its thread, in Markdown. An agent that works on it reads that at its next turn.
    #[serde(default)]
    comment: String,
    /// To add to its links.
    #[serde(default)]
    links: Vec<Link>,
    /// Take it out of the backlog, and give it to Baton's agents.
    #[serde(default)]
    start: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(deny_unknown_fields)]
struct Link {
    /// What the other task is to this one.
    kind: Relation,
    /// The other task's key.
    other: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "snake_case")]
enum Relation {
    BlockedBy = LinkKind::BlockedBy as isize,
    Parent = LinkKind::Parent as isize,
    DerivedFrom = LinkKind::DerivedFrom as isize,
    DiscoveredFrom = LinkKind::DiscoveredFrom as isize,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "snake_case")]
enum TaskType {
    #[default]
    Feature = v1::TaskType::Feature as isize,
    Bug = v1::TaskType::Bug as isize,
    Analysis = v1::TaskType::Analysis as isize,
    Incident = v1::TaskType::Incident as isize,
}

#[tool_router(router = task_tools, vis = "pub(crate)")]
impl Server {
    /// Lists tasks, a line each, the newest first.
    #[tool(annotations(read_only_hint = true))]
    async fn list_tasks(&self, Parameters(Filter { column, owner, text, page }): Parameters<Filter>) -> Result<String> {
        let (api, project) = (self.api()?, &self.project);
        let mut tasks =
            if column.is_empty() { api.open_tasks(project).await? } else { api.tasks_since(project, None).await? };
        tasks.retain(|task| column.is_empty() || baton_sop::is_same_column(&task.column, &column));
        tasks.retain(|task| owner.is_empty() || task.owner == owner);
        tasks.retain(|task| task.title.to_lowercase().contains(&text.to_lowercase()));
        Window::on(&page, &tasks.iter().rev().map(|task| line(task) + "\n").collect::<String>())
    }

    /// A task's text, its criteria as a checklist, its last checkpoint, and its links, runs and comments.
    #[tool(annotations(read_only_hint = true))]
    async fn get_task(&self, Parameters(Which { task, page }): Parameters<Which>) -> Result<String> {
        Window::on(&page, &self.task_text(&task).await?)
    }

    /// Adds a task to the board.
    #[tool(annotations(destructive_hint = false))]
    async fn add_task(&self, Parameters(new): Parameters<NewTask>) -> Result<String> {
        let NewTask { title, description, r#type, criteria, links, start, source } = new;
        let (api, links) = (self.api()?, messages(links));
        let mut request = CreateTaskRequest { title, description, criteria, links, start, ..Default::default() };
        request.r#type = r#type as i32;
        let upload = self.upload(source, String::new(), request.r#type()).await?;
        let caveat = self.caveat(&upload);
        (request.project, request.run) = (self.project.clone(), Some(upload.request));
        let task = api.tasks().create_task(request).await?.into_inner().task.unwrap_or_default();
        Ok(format!("Added {}.{caveat}", line(&task)))
    }

    /// Comments on a task, links it to others, or starts it.
    #[tool(annotations(destructive_hint = false))]
    async fn update_task(&self, Parameters(changes): Parameters<Changes>) -> Result<String> {
        let (Changes { task, comment, links, start }, api) = (changes, self.api()?);
        if comment.is_empty() && links.is_empty() && !start {
            return Err("give a `comment`, `links` or `start`".into());
        }
        if !links.is_empty() {
            let request = UpdateTaskRequest { task: task.clone(), add_links: messages(links), ..Default::default() };
            api.tasks().update_task(request).await?;
        }
        if !comment.is_empty() {
            let request = CommentOnTaskRequest { task: task.clone(), text: comment, ..Default::default() };
            api.tasks().comment_on_task(request).await?;
        }
        if start {
            api.tasks().move_task(MoveTaskRequest { task: task.clone(), ..Default::default() }).await?;
        }
        Ok(format!("Done: {}", line(&api.task(&task).await?.task.unwrap_or_default())))
    }

    pub(crate) async fn task_text(&self, key: &str) -> Result<String> {
        let api = self.api()?;
        let GetTaskResponse { task, links, runs, criteria, pull_requests, .. } = api.task(key).await?;
        let (task, checkpoint) = (task.unwrap_or_default(), Checkpoint::last_among(&api, &runs).await?);
        let parts = [
            format!("{}\n\n{}\n", line(&task), task.description).trim_end().to_owned() + "\n",
            section("Criteria", Checkpoint::checklist(checkpoint.as_ref(), &criteria)),
            section("Last checkpoint", checkpoint.map(|checkpoint| checkpoint.text())),
            section("Links", links.iter().map(|link| link.readable(&task.key))),
            section(
                "Pull requests",
                pull_requests.iter().map(|pull| format!("{} ({})", pull.url, pull.state().word())),
            ),
            section("Runs, oldest first", (!runs.is_empty()).then(|| runs.join(", "))),
            section("Comments, newest first", api.thread(key).await?.iter().rev().filter_map(comment)),
        ];
        Ok(parts.concat())
    }
}

pub(super) fn line(task: &Task) -> String {
    let (kind, priority) = (task.r#type().word(), task.priority().word());
    let block = task.block.as_ref().map(|block| format!(": {}", short_line(&block.reason))).unwrap_or_default();
    format!("{} [{}{block}] {} ({kind}, {priority}, {})", task.key, task.column, short_line(&task.title), task.owner)
}

fn comment(entry: &TaskEntry) -> Option<String> {
    let Some(Happening::Comment(text)) = &entry.happening else { return None };
    Some(format!("{}, {}: {text}", entry.principal, when(entry.time)))
}

fn messages(links: Vec<Link>) -> Vec<TaskLink> {
    links.into_iter().map(|Link { kind, other }| TaskLink { task: String::new(), kind: kind as i32, other }).collect()
}

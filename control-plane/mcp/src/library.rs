//! Resources, which say what the reading tools say, and prompts.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, ReadResourceResult, Resource, ResourceContents,
    ResourceTemplate, Role,
};

use crate::window::Window;
use crate::{Refusal, Result, Server};

struct Recipe {
    name: &'static str,
    description: &'static str,
    /// Its name, which stands in braces in the text, and its description.
    argument: Option<(&'static str, &'static str)>,
    text: &'static str,
}

const RECIPES: [Recipe; 3] = [
    Recipe {
        name: "work_on_task",
        description: "Take a task, or pick it up where it was left, and work through its criteria",
        argument: Some(("task", "The task's key")),
        text: "Call Baton's `take_task` for {task}. If it has a checkpoint, go on from that commit and its note. Work \
            through the criteria that are open. After each, commit and call `checkpoint`, and mend what its checks \
            find. Before you stop, leave a checkpoint whose note would let a stranger go on.",
    },
    Recipe {
        name: "morning_review",
        description: "What happened, and what waits for me",
        argument: None,
        text: "Call Baton's `status`. For each thing that waits for me, read its run and its diff, and tell me in a few \
            lines what it changes and what you doubt. For each failed run, read the log of the node that failed, and \
            tell me the cause. Decide nothing for me.",
    },
    Recipe {
        name: "write_sop",
        description: "Draft an SOP for something that is done again and again",
        argument: Some(("goal", "What the SOP is to do")),
        text: "Write a Baton SOP that does this: {goal}\n\n`read_sop` lists examples, and shows one by its name. Make \
            what differs from run to run an input. Call `check_sop` until it finds no mistake, and then save the file \
            in .baton/sops/.",
    },
];

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        Resource::new("baton://status", "status").with_description("Where the project stands, and what to do next"),
        Resource::new("baton://sops", "sops").with_description("The SOPs that the project can run"),
    ]
}

pub(crate) fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new("baton://tasks/{key}", "task").with_description("A task, with its checklist"),
        ResourceTemplate::new("baton://runs/{id}", "run").with_description("A run, node by node"),
        ResourceTemplate::new("baton://sops/{name}", "sop").with_description("An SOP's file"),
    ]
}

impl Server {
    pub(crate) async fn resource(&self, uri: &str) -> Result<ReadResourceResult, ErrorData> {
        let path = uri.strip_prefix("baton://").unwrap_or_default();
        let (text, tool) = match path.split_once('/').unwrap_or((path, "")) {
            ("status", "") => (self.status().await, "status"),
            ("tasks", key) => (self.task_text(key).await, "get_task"),
            ("runs", id) => (self.run_text(id).await, "get_run"),
            ("sops", name) => (self.sop_text(name).await, "read_sop"),
            _ => return Err(ErrorData::resource_not_found(format!("there is no resource {uri}"), None)),
        };
        match text.map(|text| Window::only_first(&text, &format!("the tool `{tool}` has it all"))) {
            Ok(text) => Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)])),
            Err(Refusal(why)) => Err(ErrorData::resource_not_found(why, None)),
        }
    }
}

pub(crate) fn prompts() -> Vec<Prompt> {
    let argument = |(name, words)| vec![PromptArgument::new(name).with_description(words).with_required(true)];
    RECIPES.iter().map(|it| Prompt::new(it.name, Some(it.description), it.argument.map(argument))).collect()
}

pub(crate) fn prompt(name: &str, arguments: &JsonObject) -> Result<GetPromptResult, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_params(message, None);
    let recipe = RECIPES.iter().find(|recipe| recipe.name == name);
    let recipe = recipe.ok_or_else(|| invalid(format!("there is no prompt `{name}`")))?;
    let mut text = recipe.text.to_owned();
    if let Some((argument, _)) = recipe.argument {
        let value = arguments.get(argument).and_then(|value| value.as_str());
        let value = value.ok_or_else(|| invalid(format!("`{name}` needs the argument `{argument}`")))?;
        text = text.replace(&format!("{{{argument}}}"), value);
    }
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
}

//! `.baton/project.yaml`: what holds for every SOP of a repository.

use schemars::JsonSchema;
use strum::{IntoStaticStr, VariantArray};

use crate::diagnostic::{Loaded, Problems, Report};
use crate::read::{Defaults, Fields, network, release, scalars};
use crate::{
    Environment, Hours, MemorySettings, Network, Node, Object, Panel, Process, Release, Scope, TaskSops, names, source,
    yaml,
};

#[derive(Debug, Clone, Default)]
pub struct Project {
    pub name: Option<String>,
    /// Templates see them as `project.vars`.
    pub vars: Object,
    pub(crate) defaults: Defaults,
    /// No node reaches more than this.
    pub network: Option<Network>,
    pub submodules: Fetching,
    pub lfs: Fetching,
    /// For every role.
    pub rules: Vec<String>,
    /// Whether the hooks and MCP servers that the repository sets for agents may run.
    pub trusts_agent_settings: bool,
    pub memory: MemorySettings,
    pub hours: Hours,
    pub task_sops: TaskSops,
    pub release: Option<Release>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fetching {
    #[default]
    Fetch,
    Skip,
}

impl Project {
    /// `path` is for messages only.
    pub fn load(path: &str, bytes: &[u8]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, read)
    }

    /// The one that a node's `environment` names. The error says why there is none.
    pub fn environment_of(&self, node: &Node, scope: &Scope<'_>) -> Result<Option<&Environment>, String> {
        let Some(template) = &node.environment else { return Ok(None) };
        let name = template.render(scope).map_err(|error| error.to_string())?;
        let missing = || {
            let remedy = names::suggest(&name, self.environments().map(|environment| environment.name.as_str()));
            format!("`release` in the project file has no environment `{name:.80}`: {remedy}")
        };
        self.environments().find(|environment| environment.name == name.trim()).map(Some).ok_or_else(missing)
    }

    /// Those that a node's `environment` may turn out to name.
    pub fn environments_for<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Environment> {
        self.environments().filter(|environment| {
            node.environment.as_ref().is_some_and(|name| name.literal().is_none_or(|name| name == environment.name))
        })
    }

    /// All that a node may be given.
    pub fn secrets_for<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a String> {
        let environments = self.environments_for(node).filter(|_| node.process().is_some());
        node.process().into_iter().flat_map(Process::all_secrets).chain(environments.flat_map(|it| &it.secrets))
    }

    /// All that may have to approve it.
    pub fn panels_for<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Panel> {
        let environments = self.environments_for(node).filter(|_| node.panel() == Some(&Panel::default()));
        node.panel().into_iter().chain(environments.flat_map(|environment| &environment.approval))
    }

    /// Whether a node's `if` is false for what this file says, whatever happens in a run.
    pub fn rules_out(&self, name: &str, node: &Node) -> bool {
        let Some(condition) = &node.flow.condition else { return false };
        let (inputs, run, task, nodes, instance) = Default::default();
        let scope = Scope { inputs: &inputs, run, project: name, settings: self, task, nodes, instance };
        condition.paths().all(|path| path[0] == "project") && condition.holds(&scope) == Ok(false)
    }

    fn environments(&self) -> impl Iterator<Item = &Environment> {
        self.release.iter().flat_map(|release| &release.environments)
    }
}

fn read(text: &str, problems: &Problems) -> Option<Project> {
    let document = problems.keep(yaml::parse(text))?;
    let mut fields = Fields::of(&document, "a project file", problems)?;
    let trust = |value: &yaml::Value| scalars::choice(value, &[("ignore", false), ("allow", true)]);
    let project = Project {
        name: fields.optional("name", scalars::name),
        vars: fields.named("vars", |entry| Ok(scalars::json(&entry.value))),
        defaults: fields.take("defaults").and_then(|value| Defaults::read_shared(value, problems)).unwrap_or_default(),
        network: fields.optional("network", network::read),
        submodules: fields.optional("submodules", scalars::word).unwrap_or_default(),
        lfs: fields.optional("lfs", scalars::word).unwrap_or_default(),
        rules: fields.list("rules", scalars::text),
        trusts_agent_settings: fields.optional("agent_settings", trust).unwrap_or(false),
        memory: fields.take("memory").and_then(|value| MemorySettings::read(value, problems)).unwrap_or_default(),
        hours: fields.take("hours").and_then(|value| Hours::read(value, problems)).unwrap_or_default(),
        task_sops: TaskSops::read(&mut fields),
        release: fields.take("release").and_then(|value| release::read(value, problems)),
    };
    fields.skip_extensions();
    fields.finish();
    Some(project)
}

//! What templates and expressions see.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use serde::Serialize;
use serde_json::Value;

use crate::{Object, Origin, Project, TaskFacts};

#[derive(Debug, Clone)]
pub struct Scope<'a> {
    pub inputs: &'a Object,
    pub run: RunFacts<'a>,
    pub project: &'a str,
    pub settings: &'a Project,
    pub task: Option<TaskFacts>,
    /// Those that a template reads.
    pub nodes: BTreeMap<&'a str, NodeFacts<'a>>,
    /// The `index` and `item` of an instance.
    pub instance: Option<(u32, &'a Value)>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct RunFacts<'a> {
    pub id: &'a str,
    pub sop: &'a str,
    /// Whether each of its repositories is on a forge.
    pub forge: bool,
    /// The one that it was started on.
    pub pull_request: Option<u64>,
    pub by_maintainer: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct NodeFacts<'a> {
    pub status: &'a str,
    pub reason: &'a str,
    pub outputs: Outputs<'a>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Outputs<'a> {
    One(&'a Object),
    /// Those of a `for_each` node, in the order of its list.
    Each(Vec<&'a Object>),
}

impl Scope<'_> {
    /// What a template's path may start with.
    pub(crate) const NAMES: [&'static str; 7] = ["inputs", "nodes", "run", "project", "task", "item", "index"];
    pub(crate) const RUN_FIELDS: [&'static str; 5] = ["id", "sop", "forge", "pull_request", "by_maintainer"];
    pub(crate) const PROJECT_FIELDS: [&'static str; 3] = ["name", "vars", "release"];
    pub(crate) const NODE_FIELDS: [&'static str; 3] = ["status", "reason", "outputs"];

    pub(crate) fn context(&self) -> minijinja::Value {
        let (index, item) = match self.instance {
            Some((index, item)) => (index.into(), Serde(item).into()),
            None => (minijinja::Value::UNDEFINED, minijinja::Value::UNDEFINED),
        };
        let Project { vars, release, .. } = self.settings;
        minijinja::context! {
            inputs => Serde(self.inputs),
            nodes => Serde(&self.nodes),
            run => Serde(&self.run),
            project => minijinja::context! { name => self.project, vars => Serde(vars), release => Serde(release) },
            task => Serde(&self.task),
            base => Origin::BASE,
            index,
            item,
        }
    }
}

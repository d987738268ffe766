//! The definitions that a new run pins: its SOP, those that it may call, the roles, the skills and the project file.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::placement::Owner;
use baton_engine::{Procedure, Timestamp};
use baton_sop::{Agent, Callee, Choice, Node, NodeKind, Project, Role, Skill, Sop, Template, names};
use baton_store::Reader;
use baton_store::blobs::digest_of;
use baton_store::specs::{PinnedSop, RunSpec};

use crate::definitions::Setting;
use crate::words::check_name;
use crate::work::Work;
use crate::{DefinitionFile, DefinitionKind, Error, Result, Shelf, accounts, secrets};

#[derive(Clone)]
pub enum SopChoice {
    Name(String),
    File(DefinitionFile),
}

pub(crate) struct Selection {
    pub file: DefinitionFile,
    pub procedure: Procedure,
    /// As in [`RunSpec`].
    pub unapplied: Option<String>,
    pub shelf: Shelf,
    /// By path: those that are called without a template, directly or not.
    called: BTreeMap<String, Sop>,
    /// Digests by name.
    skills: BTreeMap<String, String>,
}

impl Selection {
    /// `choose` is given the project file that the run would have.
    pub async fn make(
        db: &mut Reader,
        project: &str,
        choose: impl FnOnce(&Project) -> SopChoice,
        own: Shelf,
    ) -> Result<Self> {
        let mut shelf = own.complete(db, project).await?;
        let setting = shelf.setting()?;
        let file = match choose(&setting.project) {
            SopChoice::Name(name) => shelf.sop_named(&name)?.clone(),
            SopChoice::File(file) => file,
        };
        shelf.files.push(file.clone());
        let sop = shelf.load(&file, &setting)?;
        if sop.is_only_called {
            return Err(Error::Refused(format!("`{}` has `only_called`: start the SOP that calls it", sop.name)));
        }

        let mut called = BTreeMap::new();
        let mut unread = callees(&sop, &file.path);
        while let Some(callee) = unread.pop() {
            if let Some(file) = shelf.find(&callee).filter(|file| !called.contains_key(&file.path)) {
                let sop = shelf.load(file, &setting)?;
                unread.extend(callees(&sop, &file.path));
                called.insert(file.path.clone(), sop);
            }
        }
        let versions = db.latest_versions(project).await?;
        let applied = versions.iter().filter(|version| version.kind == DefinitionKind::Skill);
        let mut skills: BTreeMap<_, _> =
            applied.map(|version| (version.name.clone(), version.digest.clone())).collect();
        for (name, file) in &shelf.skills {
            check_name("a skill", name)?;
            Skill::load(&file.path, &file.content)?;
            skills.insert(name.clone(), digest_of(&file.content));
        }
        let Setting { roles, project } = setting;
        let selection =
            Self { file, procedure: Procedure::new(sop, roles, project), unapplied: None, shelf, called, skills };
        Ok(Self { unapplied: selection.first_unapplied(&versions).map(|file| file.path.clone()), ..selection })
    }

    /// That of an SOP which only the control plane starts. A project's `defaults` are not meant for it.
    pub async fn of_own(db: &mut Reader, project: &str, name: &str, sop: &'static str) -> Result<Self> {
        let file =
            |name: &str, text: &'static str| DefinitionFile { path: format!("built-in/{name}"), content: text.into() };
        let shelf = Shelf { project: Some(file("project", "{}")), ..Shelf::default() };
        Self::make(db, project, |_| SopChoice::File(file(name, sop)), shelf).await
    }

    fn sops(&self) -> impl Iterator<Item = &Sop> {
        self.called.values().chain([&self.procedure.sop])
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.sops().flat_map(|sop| sop.nodes.values())
    }

    pub fn secrets(&self) -> BTreeSet<String> {
        self.nodes().flat_map(|node| self.procedure.project.secrets_for(node)).cloned().collect()
    }

    /// Those that the project file does not rule out.
    pub fn possible_nodes(&self, project: &str) -> impl Iterator<Item = &Node> {
        self.nodes().filter(|node| !self.procedure.project.rules_out(project, node))
    }

    /// Whether it has an agent, or can start runs that have.
    pub fn may_spend(&self) -> bool {
        let starts_runs = |node: &Node| node.process().is_some_and(|process| !process.permissions.is_empty());
        self.calls_any() || self.nodes().any(|node| matches!(node.kind, NodeKind::Agent { .. }) || starts_runs(node))
    }

    /// For an agent whose role is known before the run, with its name.
    fn role_of<'a>(&'a self, node: &'a Node) -> Option<(&'a Agent, &'a str, &'a Role)> {
        let NodeKind::Agent { agent, .. } = &node.kind else { return None };
        let name = agent.role.literal()?;
        Some((agent, name, self.procedure.roles.get(name)?))
    }

    /// For each role that an agent may get: what it may run on. A role's template may give any that it has in quotes.
    pub fn possible_choices(&self, agent: &Agent) -> Vec<Vec<Choice>> {
        let is_named = |name: &str| match agent.role.literal() {
            Some(role) => role == name,
            None => agent.role.text().split(['\'', '"']).any(|part| part == name),
        };
        let roles = self.procedure.roles.iter().filter(|(name, _)| is_named(name));
        roles.map(|(_, role)| choices_of(agent, role).0).collect()
    }

    /// A run that would stop for want of an account, a secret, a skill or approvers should not start.
    pub async fn check_needs(&self, db: &mut Reader, owner: Owner, now: Timestamp) -> Result<()> {
        for name in &self.secrets() {
            secrets::usable(db, &owner.project, name, self.unapplied.as_deref()).await?;
        }
        self.check_approvers(db, &owner).await?;
        self.check_skills(&owner.project)?;
        let agents = self.possible_nodes(&owner.project).filter_map(|node| self.role_of(node));
        let demands = agents.map(|(agent, _, role)| choices_of(agent, role)).collect();
        accounts::check_choices(db, owner, demands, now).await
    }

    pub fn check_skills(&self, project: &str) -> Result<()> {
        for (_, name, role) in self.possible_nodes(project).filter_map(|node| self.role_of(node)) {
            if let Some(skill) = self.skills_lacking(role).find(|skill| baton_catalog::skill(skill).is_none()) {
                return Err(no_skill(name, skill, &self.skills));
            }
        }
        Ok(())
    }

    /// Those that it names, and that are not the project's.
    fn skills_lacking<'a>(&self, role: &'a Role) -> impl Iterator<Item = &'a String> {
        role.skills.iter().flatten().filter(|skill| *skill != Role::ALL_SKILLS && !self.skills.contains_key(*skill))
    }

    /// Stores the files, and names them in the spec. Returns the SOP's digest.
    pub async fn pin(&self, work: &mut Work<'_>, project: &str, spec: &mut RunSpec) -> Result<String> {
        (spec.sop_path, spec.skills) = (self.file.path.clone(), self.skills.clone());
        spec.unapplied.clone_from(&self.unapplied);
        for file in self.shelf.skills.values() {
            work.pin(project, &file.content).await?;
        }
        for (name, file) in self.shelf.roles.iter().filter(|(name, _)| self.may_use_role(name)) {
            spec.roles.insert(name.clone(), work.pin(project, &file.content).await?);
            for skill in self.skills_lacking(&self.procedure.roles[name]).filter_map(|name| baton_catalog::skill(name))
            {
                spec.built_in_skills.insert(skill.name.to_owned(), work.pin(project, skill.content).await?);
            }
        }
        if let Some(file) = &self.shelf.project {
            spec.project_file = Some(work.pin(project, &file.content).await?);
        }
        for (name, file) in self.callable() {
            let digest = work.pin(project, &file.content).await?;
            spec.callable.push(PinnedSop { name, path: file.path.clone(), digest });
        }
        work.pin(project, &self.file.content).await
    }

    fn may_use_role(&self, name: &str) -> bool {
        let may_be_it = |agent: &Agent| agent.role.literal().is_none_or(|role| role == name);
        self.calls_any()
            || self.nodes().any(|node| matches!(&node.kind, NodeKind::Agent { agent, .. } if may_be_it(agent)))
    }

    /// A templated `call` may name any.
    fn calls_any(&self) -> bool {
        self.sops().flat_map(Sop::calls).any(|call| call.sop.literal().is_none())
    }

    pub fn callable(&self) -> Vec<(Option<String>, &DefinitionFile)> {
        let calls_any = self.calls_any();
        let named = self.shelf.sops.iter().map(|(name, file)| (Some(name.clone()), file));
        let all = named.chain(self.shelf.files.iter().map(|file| (None, file)));
        all.filter(|(_, file)| calls_any || self.called.contains_key(&file.path)).collect()
    }
}

impl Work<'_> {
    /// Returns the file's digest.
    pub(crate) async fn pin(&mut self, project: &str, content: &[u8]) -> Result<String> {
        let digest = digest_of(content);
        self.db.insert_definition(project, &digest, content).await?;
        Ok(digest)
    }
}

pub(crate) fn no_skill(role: &str, name: &str, known: &BTreeMap<String, String>) -> Error {
    let suggestion = names::suggest(name, known.keys().map(String::as_str));
    Error::NotFound(format!(
        "the role `{role}` names the skill `{name}`, which is not in .baton/skills, applied or built in: {suggestion}"
    ))
}

/// What an agent may run on, as far as no template decides that, and whether none does.
fn choices_of(agent: &Agent, role: &Role) -> (Vec<Choice>, bool) {
    let literal = |template: &Option<Template>| Some(template.as_ref()?.literal()?.to_owned());
    let own = Choice { runtime: literal(&agent.runtime), model: literal(&agent.model), ..agent.choice.clone() };
    let is_settled = own.runtime.is_some() == agent.runtime.is_some() && own.model.is_some() == agent.model.is_some();
    (role.choices(own, agent.fallbacks.as_deref()), is_settled)
}

fn callees(sop: &Sop, path: &str) -> Vec<Callee> {
    sop.calls().filter_map(|call| Some(Callee::of(call.sop.literal()?, path))).collect()
}

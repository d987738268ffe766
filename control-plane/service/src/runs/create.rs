//! Starting a run.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{Event, Object, Procedure, RunState};
use baton_sop::{Node, NodeKind, Process, Project, Role, names};
use baton_store::Reader;
use baton_store::blobs::digest_of;
use bytes::Bytes;

use super::LockedRun;
use super::pins::{Pinned, load_procedure};
use crate::access::{Action, project_or_default};
use crate::work::Work;
use crate::{
    Author, Caller, ControlPlane, Error, Origin, Result, Run, RunSpec, RunView, SourceExtras, accounts, ids, secrets,
};

const MAX_INPUT_BYTES: usize = 1 << 20;

pub struct NewRun {
    pub project: String,
    /// Repeating a request with the same id gives the same run. Empty for none.
    pub request_id: String,
    pub sop: SopChoice,
    /// By name. They win over the built-in ones.
    pub roles: BTreeMap<String, DefinitionFile>,
    pub project_file: Option<DefinitionFile>,
    pub inputs: Object,
    /// `None` starts with an empty workspace.
    pub source: Option<Source>,
    pub author: Author,
    pub approve_in_advance: bool,
}

pub enum SopChoice {
    BuiltIn(String),
    File(DefinitionFile),
}

#[derive(Clone)]
pub struct DefinitionFile {
    /// For messages only.
    pub path: String,
    pub content: Bytes,
}

pub struct Source {
    pub repository: String,
    pub commit: String,
    pub origin: Option<Origin>,
    pub extras: SourceExtras,
}

impl From<baton_catalog::Definition> for DefinitionFile {
    fn from(definition: baton_catalog::Definition) -> Self {
        Self { path: definition.name.to_owned(), content: Bytes::from_static(definition.content) }
    }
}

/// The files that a run pins, and what they say.
struct Definitions {
    sop: DefinitionFile,
    roles: BTreeMap<String, DefinitionFile>,
    procedure: Procedure,
}

impl ControlPlane {
    /// Fails as `create_run` would for the definitions, the inputs, the accounts or the secrets.
    pub async fn check_run(&self, caller: &Caller, new: NewRun) -> Result<()> {
        let project = project_or_default(&new.project);
        self.authorize(caller, Action::UseProject(project)).await?;
        let Definitions { procedure, .. } = Definitions::load(new.sop, new.roles, new.project_file.as_ref())?;
        checked_inputs(&procedure, &new.inputs)?;
        check_credentials(&mut self.store.read().await?, project, caller, &procedure).await
    }

    pub async fn create_run(&self, caller: &Caller, new: NewRun) -> Result<RunView> {
        let project = project_or_default(&new.project);
        self.authorize(caller, Action::UseProject(project)).await?;
        let definitions = Definitions::load(new.sop, new.roles, new.project_file.as_ref())?;
        let inputs = checked_inputs(&definitions.procedure, &new.inputs)?;
        let id = ids::short()?;
        let request_id = if new.request_id.is_empty() { id.clone() } else { new.request_id };

        let mut work = self.begin().await?;
        if let Some(run) = work.db.run_of_request(project, &request_id).await? {
            return self.view_of(&mut work.db, run).await;
        }
        check_credentials(&mut work.db, project, caller, &definitions.procedure).await?;
        let base = work.base_workspace(project, new.source.as_ref()).await?;
        let (origin, extras) = new.source.map(|source| (source.origin, source.extras)).unwrap_or_default();
        work.check_extras(project, &extras).await?;
        work.check_origin(origin.as_ref()).await?;

        let mut roles = BTreeMap::new();
        for (name, file) in &definitions.roles {
            roles.insert(name.clone(), work.pin(project, file).await?);
        }
        let author = author_or_caller(new.author, caller);
        let project_file = match &new.project_file {
            Some(file) => Some(work.pin(project, file).await?),
            None => None,
        };
        let spec = RunSpec {
            roles,
            project_file,
            inputs,
            base,
            extras,
            origin,
            author,
            approve_in_advance: new.approve_in_advance,
        };
        let row = Run {
            id,
            project: project.to_owned(),
            sop: definitions.procedure.sop.name.clone(),
            sop_digest: work.pin(project, &definitions.sop).await?,
            started_by: caller.name().to_owned(),
            create_time: work.now,
            state: RunState::default(),
            sequence: 0,
        };
        if !work.db.insert_run(&row, &spec, &request_id).await? {
            return Err(Error::Refused(
                "another call with this request id has just made the run: repeat this one".into(),
            ));
        }

        let pinned = self.pins.insert(&row.id, Pinned { procedure: definitions.procedure, spec });
        for (node, state) in pinned.engine(&row).initial_nodes().enumerate() {
            work.db.put_node(&row, node, &state).await?;
        }
        let mut run = LockedRun { row, pinned };
        work.apply(&mut run, caller.principal(), Event::Started).await?;
        work.commit().await?;
        Ok(run.into())
    }
}

impl Definitions {
    fn load(
        sop: SopChoice,
        own_roles: BTreeMap<String, DefinitionFile>,
        project: Option<&DefinitionFile>,
    ) -> Result<Self> {
        let sop = match sop {
            SopChoice::File(file) => file,
            SopChoice::BuiltIn(name) => match baton_catalog::sops().find(|sop| sop.name == name) {
                Some(sop) => sop.into(),
                None => {
                    let suggestion = names::suggest(&name, baton_catalog::sops().map(|sop| sop.name));
                    return Err(Error::NotFound(format!("there is no built-in SOP `{name}`: {suggestion}")));
                }
            },
        };
        let built_in = baton_catalog::roles().map(|role| (role.name.to_owned(), role.into()));
        let roles: BTreeMap<String, DefinitionFile> = built_in.chain(own_roles).collect();
        let mut parsed_roles = BTreeMap::new();
        for (name, file) in &roles {
            parsed_roles.insert(name.clone(), Role::load(&file.path, &file.content)?.value);
        }
        let project = project.map(|file| Project::load(&file.path, &file.content)).transpose()?;
        let project = project.map(|loaded| loaded.value).unwrap_or_default();
        let procedure = load_procedure(&sop.path, &sop.content, parsed_roles, project)?;
        Ok(Self { sop, roles, procedure })
    }
}

impl Work<'_> {
    /// Returns the file's digest.
    async fn pin(&mut self, project: &str, file: &DefinitionFile) -> Result<String> {
        let digest = digest_of(&file.content);
        self.db.insert_definition(project, &digest, &file.content).await?;
        Ok(digest)
    }

    async fn check_origin(&mut self, origin: Option<&Origin>) -> Result<()> {
        let Some(Origin { runner, path }) = origin else { return Ok(()) };
        // Git would read anything else as a URL or an option.
        if !path.starts_with('/') {
            return Err(Error::Invalid(format!("the origin `{path}` is not an absolute path")));
        }
        match self.db.runner(runner).await? {
            Some(_) => Ok(()),
            None => Err(Error::NotFound(format!("the fleet has no runner with the id `{runner}`"))),
        }
    }
}

/// A run that would stop for want of an account or a secret should not start.
async fn check_credentials(db: &mut Reader, project: &str, caller: &Caller, procedure: &Procedure) -> Result<()> {
    let wanted = procedure.sop.nodes.values().filter_map(|node| match &node.kind {
        NodeKind::Agent { agent, .. } => Some(agent.account.as_deref()),
        _ => None,
    });
    for name in wanted.collect::<BTreeSet<_>>() {
        accounts::choose(db, project, name, caller.name()).await?;
    }
    let processes = procedure.sop.nodes.values().filter_map(Node::process);
    for name in processes.flat_map(Process::all_secrets).collect::<BTreeSet<_>>() {
        secrets::sealed(db, project, name).await?;
    }
    Ok(())
}

fn checked_inputs(procedure: &Procedure, given: &Object) -> Result<Object> {
    let inputs = procedure.sop.resolve_inputs(given)?;
    if inputs.values().map(|value| value.to_string().len()).sum::<usize>() > MAX_INPUT_BYTES {
        return Err(Error::Invalid("a run's inputs may hold 1 MiB together: commit larger ones as files".into()));
    }
    Ok(inputs)
}

fn author_or_caller(given: Author, caller: &Caller) -> Author {
    let or = |text: String, fallback: String| if text.trim().is_empty() { fallback } else { text };
    Author {
        name: or(given.name, caller.name().to_owned()),
        email: or(given.email, format!("{}@baton.invalid", caller.name())),
    }
}

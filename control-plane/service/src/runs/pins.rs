//! What a run started with, parsed once and kept while the run is in use.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use baton_engine::{Procedure, Workspace};
use baton_sop::{Known, Project, Role, Sop};
use baton_store::Reader;
use baton_store::specs::RunSpec;
use lru::LruCache;

use crate::signals::lock;
use crate::{Result, Run};

const CACHED_RUNS: NonZeroUsize = NonZeroUsize::new(2048).unwrap();

pub(crate) struct Pinned {
    pub procedure: Procedure,
    pub spec: RunSpec,
}

pub(crate) struct Pins(Mutex<LruCache<String, Arc<Pinned>>>);

impl Default for Pins {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(CACHED_RUNS)))
    }
}

impl Pins {
    pub fn insert(&self, run: &str, pinned: Pinned) -> Arc<Pinned> {
        let pinned = Arc::new(pinned);
        lock(&self.0).put(run.to_owned(), pinned.clone());
        pinned
    }

    pub async fn of(&self, db: &mut Reader, run: &Run) -> Result<Arc<Pinned>> {
        if let Some(pinned) = lock(&self.0).get(&run.id) {
            return Ok(pinned.clone());
        }
        let spec = db.run_spec(&run.id).await?;
        Ok(self.insert(&run.id, Pinned::load(db, &run.project, &run.sop_digest, spec).await?))
    }
}

impl Pinned {
    pub async fn load(db: &mut Reader, project: &str, sop_digest: &str, spec: RunSpec) -> Result<Self> {
        let mut roles = BTreeMap::new();
        for (name, digest) in &spec.roles {
            roles.insert(name.clone(), Role::load(name, &db.definition(project, digest).await?)?.value);
        }
        let settings = match &spec.project_file {
            Some(digest) => Project::load("project.yaml", &db.definition(project, digest).await?)?.value,
            None => Project::default(),
        };
        let text = db.definition(project, sop_digest).await?;
        let role_names: Vec<_> = roles.keys().map(String::as_str).collect();
        let sop = Sop::load(&spec.sop_path, &text, Known::without_sops(&role_names, &settings))?.value;
        Ok(Self { procedure: Procedure::new(sop, roles, settings), spec })
    }

    pub fn engine<'a>(&'a self, run: &'a Run) -> baton_engine::Run<'a> {
        let Self { procedure, spec } = self;
        let inheritance = spec.called_by.as_ref().map(|called_by| &called_by.inheritance);
        baton_engine::Run {
            id: &run.id,
            project: &run.project,
            procedure,
            inputs: &spec.inputs,
            base: &spec.base,
            homes: &spec.homes,
            inheritance,
            task: spec.task.as_ref(),
            to_merge: spec.merge.as_ref().map_or(&[], |merge| &merge.workspaces),
            resumes: spec.resumes.as_ref(),
            consenter: spec.consenter.as_deref(),
            is_by_maintainer: super::is_by_maintainer(spec),
        }
    }

    /// The workspaces whose merge is the run's present files.
    pub async fn frontier(&self, db: &mut Reader, run: &Run) -> Result<Vec<Workspace>> {
        let nodes = db.all_nodes(&run.id).await?;
        Ok(self.engine(run).frontier(&nodes))
    }
}

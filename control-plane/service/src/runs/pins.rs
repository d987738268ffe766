//! What a run started with, parsed once and kept while the run is in use.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use baton_engine::{NodeIndex, Procedure};
use baton_sop::{Project, Role, Sop, names};
use baton_store::Reader;
use lru::LruCache;

use crate::signals::lock;
use crate::{Error, Result, Run, RunSpec};

const CACHED_RUNS: NonZeroUsize = NonZeroUsize::new(512).unwrap();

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
        let mut roles = BTreeMap::new();
        for (name, digest) in &spec.roles {
            roles.insert(name.clone(), Role::load(name, &db.definition(&run.project, digest).await?)?.value);
        }
        let project = match &spec.project_file {
            Some(digest) => Project::load("project.yaml", &db.definition(&run.project, digest).await?)?.value,
            None => Project::default(),
        };
        let procedure = load_procedure(&run.sop, &db.definition(&run.project, &run.sop_digest).await?, roles, project)?;
        Ok(self.insert(&run.id, Pinned { procedure, spec }))
    }
}

impl Pinned {
    pub fn engine<'a>(&'a self, run: &'a Run) -> baton_engine::Run<'a> {
        let Self { procedure, spec } = self;
        baton_engine::Run { id: &run.id, project: &run.project, procedure, inputs: &spec.inputs, base: &spec.base }
    }

    pub fn index_of(&self, node: &str) -> Result<NodeIndex> {
        let sop = &self.procedure.sop;
        sop.index_of(node).ok_or_else(|| {
            let suggestion = names::suggest(node, sop.nodes.keys().map(String::as_str));
            Error::NotFound(format!("the run has no node `{node}`: {suggestion}"))
        })
    }
}

pub(super) fn load_procedure(
    path: &str,
    sop: &[u8],
    roles: BTreeMap<String, Role>,
    project: Project,
) -> Result<Procedure> {
    let role_names: Vec<_> = roles.keys().map(String::as_str).collect();
    let sop = Sop::load(path, sop, &role_names)?.value;
    Ok(Procedure::new(sop, roles, project))
}

//! The definitions that a new run pins: its SOP, those that it may call, the roles and the project file.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::Procedure;
use baton_sop::{Callee, Node, NodeKind, Process, Sop};
use baton_store::Reader;
use baton_store::blobs::digest_of;
use baton_store::runs::PinnedSop;

use crate::definitions::Setting;
use crate::work::Work;
use crate::{Caller, DefinitionFile, Result, RunSpec, Shelf, accounts, secrets};

pub enum SopChoice {
    Name(String),
    File(DefinitionFile),
}

pub(super) struct Selection {
    pub file: DefinitionFile,
    pub procedure: Procedure,
    shelf: Shelf,
    /// By path: those that are called without a template, directly or not.
    called: BTreeMap<String, Sop>,
}

impl Selection {
    pub async fn make(db: &mut Reader, project: &str, sop: SopChoice, own: Shelf) -> Result<Self> {
        let mut shelf = own.complete(db, project).await?;
        let file = match sop {
            SopChoice::Name(name) => shelf.sop_named(&name)?.clone(),
            SopChoice::File(file) => file,
        };
        shelf.files.push(file.clone());
        let setting = shelf.setting()?;
        let sop = shelf.load(&file, &setting)?;

        let mut called = BTreeMap::new();
        let mut unread = callees(&sop, &file.path);
        while let Some(callee) = unread.pop() {
            if let Some(file) = shelf.find(&callee).filter(|file| !called.contains_key(&file.path)) {
                let sop = shelf.load(file, &setting)?;
                unread.extend(callees(&sop, &file.path));
                called.insert(file.path.clone(), sop);
            }
        }
        let Setting { roles, project } = setting;
        Ok(Self { file, procedure: Procedure::new(sop, roles, project), shelf, called })
    }

    fn sops(&self) -> impl Iterator<Item = &Sop> {
        self.called.values().chain([&self.procedure.sop])
    }

    /// A run that would stop for want of an account or a secret should not start.
    pub async fn check_credentials(&self, db: &mut Reader, project: &str, caller: &Caller) -> Result<()> {
        let nodes: Vec<_> = self.sops().flat_map(|sop| sop.nodes.values()).collect();
        let (mut account_names, mut secret_names) = (BTreeSet::new(), BTreeSet::new());
        for node in nodes {
            if let NodeKind::Agent { agent, .. } = &node.kind {
                account_names.insert(agent.account.as_deref());
            }
            secret_names.extend(Node::process(node).into_iter().flat_map(Process::all_secrets));
        }
        for name in account_names {
            accounts::choose(db, project, name, caller.name()).await?;
        }
        for name in secret_names {
            secrets::sealed(db, project, name).await?;
        }
        Ok(())
    }

    /// Stores the files. Returns the SOP's digest, and a spec that names the others.
    pub async fn pin(&self, work: &mut Work<'_>, project: &str) -> Result<(String, RunSpec)> {
        let mut spec = RunSpec { sop_path: self.file.path.clone(), ..RunSpec::default() };
        for (name, file) in &self.shelf.roles {
            spec.roles.insert(name.clone(), work.pin(project, file).await?);
        }
        if let Some(file) = &self.shelf.project {
            spec.project_file = Some(work.pin(project, file).await?);
        }
        for (name, file) in self.callable() {
            spec.callable.push(PinnedSop { name, path: file.path.clone(), digest: work.pin(project, file).await? });
        }
        Ok((work.pin(project, &self.file).await?, spec))
    }

    /// A templated `call` may name any.
    fn callable(&self) -> Vec<(Option<String>, &DefinitionFile)> {
        let calls_any = self.sops().flat_map(Sop::calls).any(|call| call.sop.literal().is_none());
        let named = self.shelf.sops.iter().map(|(name, file)| (Some(name.clone()), file));
        let all = named.chain(self.shelf.files.iter().map(|file| (None, file)));
        all.filter(|(_, file)| calls_any || self.called.contains_key(&file.path)).collect()
    }
}

impl Work<'_> {
    /// Returns the file's digest.
    async fn pin(&mut self, project: &str, file: &DefinitionFile) -> Result<String> {
        let digest = digest_of(&file.content);
        self.db.insert_definition(project, &digest, &file.content).await?;
        Ok(digest)
    }
}

fn callees(sop: &Sop, path: &str) -> Vec<Callee> {
    sop.calls().filter_map(|call| Some(Callee::of(call.sop.literal()?, path))).collect()
}

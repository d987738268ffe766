//! Child runs: starting one, and passing word between it and its caller.

use baton_engine::{ChildRun, Event, Ledger, News, Principal, RunState, Ticket};
use baton_sop::{Callee, names};
use baton_store::specs::{CalledBy, PinnedSop, RunSpec};

use super::LockedRun;
use super::create::checked_inputs;
use super::pins::Pinned;
use crate::work::Work;
use crate::{Error, Result, Run, ids};

impl Work<'_> {
    /// A child that cannot start is news for its caller, and no error.
    pub(super) async fn call(&mut self, caller: &LockedRun, ticket: Ticket, child: ChildRun) -> Result<()> {
        let (run, event) = match self.create_child(caller, ticket, child).await {
            Ok(id) => (id, Event::Started),
            Err(error) if error.is_ours() => return Err(error),
            Err(error) => {
                let news = News::failed(error.to_string());
                (caller.row.id.clone(), Event::ChildMoved { ticket, run: String::new(), sequence: 1, news })
            }
        };
        self.post(&caller.row.project, &run, &Principal::System, &event).await
    }

    async fn create_child(&mut self, caller: &LockedRun, ticket: Ticket, child: ChildRun) -> Result<String> {
        let (above, project) = (&caller.pinned.spec, &caller.row.project);
        let PinnedSop { path, mut digest, .. } = pinned_callee(above, &child.sop)?.clone();
        let called_by = CalledBy {
            ticket,
            lineage: above.lineage(&caller.row.id),
            first_base: above.first_base().clone(),
            inheritance: child.inheritance,
        };
        let (base, task) = (child.base, child.task);
        let spec = RunSpec { sop_path: path, base, task, called_by: Some(called_by), resumes: None, ..above.clone() };
        let mut pinned = Pinned::load(&mut self.db, project, &digest, spec).await?;
        pinned.spec.inputs = checked_inputs(&pinned.procedure.sop, &child.inputs)?;
        let trial = self.make_trial(&caller.row, &mut pinned, &mut digest).await?;

        self.admit_run(project, &above.payers(&caller.row.id)).await?;

        let row = Run {
            id: ids::short()?,
            sop: pinned.procedure.sop.name.clone(),
            sop_digest: digest,
            caller: Some(caller.row.id.clone()),
            create_time: self.now,
            state: RunState::default(),
            sequence: 0,
            ..caller.row.clone()
        };
        let ledger = Ledger::new(pinned.procedure.sop.budget);
        let child = self.insert_run(row, pinned, &ledger, &request_id(&caller.row, ticket)).await?;
        let child = child.ok_or_else(|| Error::Refused("the call has made a run already".into()))?.row;
        if let Some(number) = trial {
            self.db.put_trial(&child, number).await?;
        }
        Ok(child.id)
    }

    pub(super) async fn tell_child(
        &mut self,
        caller: &Run,
        ticket: Ticket,
        principal: &Principal,
        event: &Event,
    ) -> Result<()> {
        let child = self.db.run_of_request(&caller.project, &request_id(caller, ticket)).await?;
        match child.filter(|child| child.caller.as_ref() == Some(&caller.id)) {
            Some(child) => self.post(&child.project, &child.id, principal, event).await,
            None => Ok(()),
        }
    }

    /// `event` is given the ticket of the node that called the run.
    pub(super) async fn tell_caller(&mut self, run: &LockedRun, event: impl FnOnce(Ticket) -> Event) -> Result<()> {
        let (Some(caller), Some(called_by)) = (&run.row.caller, &run.pinned.spec.called_by) else { return Ok(()) };
        self.post(&run.row.project, caller, &Principal::System, &event(called_by.ticket)).await
    }
}

fn request_id(caller: &Run, ticket: Ticket) -> String {
    format!("call/{}/{}/{}", caller.id, ticket.node.0, ticket.number)
}

fn pinned_callee<'a>(spec: &'a RunSpec, target: &str) -> Result<&'a PinnedSop> {
    let callee = Callee::of(target, &spec.sop_path);
    let is_meant = |pinned: &&PinnedSop| match &callee {
        Callee::Name(name) => pinned.name.as_ref() == Some(name),
        Callee::File(path) => pinned.path == *path,
    };
    spec.callable.iter().find(is_meant).ok_or_else(|| {
        let suggestion = names::suggest(target, spec.callable.iter().filter_map(|pinned| pinned.name.as_deref()));
        Error::NotFound(format!("there was no SOP `{target}` when the run started: {suggestion}"))
    })
}

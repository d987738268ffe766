//! Tasks, and what the board says of them.

use baton_engine::board::{Cause as BlockCause, Stage};
use baton_engine::placement::Priority;
use baton_proto::v1;
use baton_proto::v1::task_entry::Happening as Happened;
use baton_service::{
    Brief, CriterionStanding, Happening, InboxItem, InboxKind, Link, LinkKind, NewRun, NewTask, Task, TaskChanges,
    TaskEntry, WorkGroup,
};
use baton_sop::TaskType;
use tonic::Status;

use super::{FromNumber, ToProto, invalid, new_run};

same_variants!(BlockCause { Question, Help, UsageLimit, Dependency, Budget, Conflict, Failure, Pause, BoardLimit });
same_variants!(InboxKind { Approval, Question, Help, Budget, Failure, Problem });
same_variants!(LinkKind { BlockedBy, Parent, DerivedFrom, DiscoveredFrom });
same_variants!(TaskType { Feature, Bug, Analysis, Incident });

pub(crate) fn new_task(request: v1::CreateTaskRequest) -> Result<NewTask, Status> {
    let (r#type, priority) = (TaskType::from_number(request.r#type), Priority::from_number(request.priority));
    let v1::CreateTaskRequest { request_id, title, description, owner, criteria, dedupe, .. } = request;
    let brief = Brief { r#type: r#type.unwrap_or_default(), title, description, criteria, ..Brief::default() };
    Ok(NewTask {
        request_id,
        brief,
        priority: priority.unwrap_or_default(),
        owner,
        links: links(request.links)?,
        dedupe,
        dedupes_dropped: request.dedupe_dropped,
    })
}

pub(crate) fn task_changes(request: v1::UpdateTaskRequest) -> Result<TaskChanges, Status> {
    Ok(TaskChanges {
        r#type: TaskType::from_number(request.r#type),
        priority: Priority::from_number(request.priority),
        title: request.title,
        description: request.description,
        owner: request.owner,
        criteria: request.criteria.map(|given| given.criteria),
        add_links: links(request.add_links)?,
        remove_links: links(request.remove_links)?,
        remove_attachments: request.remove_attachments,
        run: request.run.map(run_of_task).transpose()?,
    })
}

pub(crate) fn run_of_task(request: v1::CreateRunRequest) -> Result<NewRun, Status> {
    if request.validate_only {
        return Err(invalid("the `run` of a task or a trigger takes no `validate_only`"));
    }
    Ok(new_run(request))
}

pub(super) fn link_kind(number: i32) -> Result<LinkKind, Status> {
    LinkKind::from_number(number).ok_or_else(|| invalid("a link needs a `kind`"))
}

fn links(given: Vec<v1::TaskLink>) -> Result<Vec<Link>, Status> {
    given.into_iter().map(|link| Ok(Link { kind: link_kind(link.kind)?, task: link.task, other: link.other })).collect()
}

impl ToProto for Task {
    type Message = v1::Task;

    fn into_proto(self) -> v1::Task {
        let (column, from) = (self.card.shown_column().to_owned(), self.card.column);
        v1::Task {
            key: self.key,
            project: self.project,
            r#type: self.brief.r#type.into_proto(),
            title: self.brief.title,
            description: self.brief.description,
            priority: self.priority.into_proto(),
            owner: self.owner,
            criteria: self.brief.criteria,
            attachments: self.brief.attachments.into_proto(),
            issue: self.brief.issue.map(|issue| issue.url).unwrap_or_default(),
            dedupe: self.dedupe,
            recalls: self.brief.recalls,
            ready: self.stage == Stage::Ready,
            column,
            block: self.card.block.map(|block| v1::Block {
                cause: block.cause.into_proto(),
                reason: block.reason,
                from,
            }),
            columns: self.card.columns,
            sop: self.sop,
            run: self.run.unwrap_or_default(),
            usd: self.spend.usd(),
            tokens: self.spend.tokens,
            created_by: self.created_by,
            create_time: Some(self.create_time.into_proto()),
            start_time: self.start_time.into_proto(),
            end_time: self.end_time.into_proto(),
        }
    }
}

impl ToProto for Link {
    type Message = v1::TaskLink;

    fn into_proto(self) -> v1::TaskLink {
        v1::TaskLink { task: self.task, kind: self.kind.into_proto(), other: self.other }
    }
}

impl ToProto for CriterionStanding {
    type Message = v1::CriterionStanding;

    fn into_proto(self) -> v1::CriterionStanding {
        let Self { criterion, met, node, evidence } = self;
        v1::CriterionStanding { criterion, met, node, evidence }
    }
}

impl ToProto for TaskEntry {
    type Message = v1::TaskEntry;

    fn into_proto(self) -> v1::TaskEntry {
        let happening = match self.happening {
            Happening::Comment(text) => Happened::Comment(text),
            Happening::Move { from, to, reason } => Happened::Move(v1::CardMove { from, to, reason }),
            Happening::Change(words) => Happened::Change(words),
        };
        v1::TaskEntry {
            time: Some(self.time.into_proto()),
            principal: self.principal.to_string(),
            happening: Some(happening),
        }
    }
}

impl ToProto for InboxItem {
    type Message = v1::InboxItem;

    fn into_proto(self) -> v1::InboxItem {
        let (node, question) = self.node.unwrap_or_default();
        v1::InboxItem {
            kind: self.kind.into_proto(),
            project: self.project,
            task: self.task.unwrap_or_default(),
            title: self.title,
            run: self.run.unwrap_or_default(),
            node,
            text: self.text,
            question,
            account: self.account.unwrap_or_default(),
            unblocks: self.unblocks,
            priority: self.priority.into_proto(),
            create_time: Some(self.create_time.into_proto()),
        }
    }
}

impl ToProto for WorkGroup {
    type Message = v1::WorkGroup;

    fn into_proto(self) -> v1::WorkGroup {
        let Self { name, tasks, lead_time, send_back_rate, first_pass, usd } = self;
        let first_pass = Some(first_pass.into_proto());
        v1::WorkGroup { name, tasks, lead_time: Some(lead_time.into_proto()), send_back_rate, first_pass, usd }
    }
}

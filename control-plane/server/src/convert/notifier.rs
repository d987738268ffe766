//! Notifiers, their notices, and the events that they tell of.

use baton_engine::{BulletinKind, Interest};
use baton_proto::v1;
use baton_service::{Medium, NewNotifier, Notice, NoticeState, Notifier, NotifierTerms, Recipient};
use tonic::Status;

use super::{FromNumber, ToProto, invalid, non_empty};

same_variants! {
    BulletinKind = EventKind {
        Approval, Question, Help, Budget, RunSucceeded, RunFailed, RunCancelled, TaskAdded, TaskDone, TaskDropped,
        Incident, Problem, SentBack, LessonProposed, PlaybookChanged, Digest
    }
}

same_variants!(Medium { Webhook, Slack, Teams, Discord, Feishu, DingTalk = Dingtalk, WeCom = Wecom, Email });
same_variants!(NoticeState { Pending, Sent, Dropped, Failed });

pub(super) fn interest(v1::Interest { kinds, sop, role }: v1::Interest) -> Result<Interest, Status> {
    let kinds = kinds
        .into_iter()
        .map(|kind| BulletinKind::from_number(kind).ok_or_else(|| invalid("`kinds` has an unknown event")));
    Ok(Interest { kinds: kinds.collect::<Result<_, _>>()?, sop: non_empty(sop), role: non_empty(role) })
}

pub(crate) fn new_notifier(request: v1::PutNotifierRequest) -> Result<NewNotifier, Status> {
    Ok(NewNotifier {
        name: request.name,
        medium: super::required(Medium::from_number(request.medium), "medium")?,
        recipient: Recipient { address: request.address, secret: request.secret },
        interest: interest(request.interest.unwrap_or_default())?,
        person: non_empty(request.person),
    })
}

impl ToProto for Interest {
    type Message = v1::Interest;

    fn into_proto(self) -> v1::Interest {
        let kinds = self.kinds.into_iter().map(ToProto::into_proto).collect();
        v1::Interest { kinds, sop: self.sop.unwrap_or_default(), role: self.role.unwrap_or_default() }
    }
}

/// With its problem.
impl ToProto for (Notifier, String) {
    type Message = v1::Notifier;

    fn into_proto(self) -> v1::Notifier {
        let (Notifier { name, terms, set_by, set_time, .. }, problem) = self;
        let NotifierTerms { medium, place, interest, person } = terms;
        v1::Notifier {
            name,
            medium: medium.into_proto(),
            place,
            interest: Some(interest.into_proto()),
            person: person.unwrap_or_default(),
            problem,
            set_by,
            set_time: Some(set_time.into_proto()),
        }
    }
}

impl ToProto for Notice {
    type Message = v1::Notice;

    fn into_proto(self) -> v1::Notice {
        v1::Notice {
            id: self.id,
            kind: self.bulletin.kind.into_proto(),
            title: self.bulletin.title,
            state: self.state.into_proto(),
            problem: self.problem,
            create_time: Some(self.create_time.into_proto()),
        }
    }
}

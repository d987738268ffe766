//! Notifiers, their notices, and the events that they tell of.

use baton_engine::{BulletinKind, Interest};
use baton_proto::v1;
use baton_service::{Medium, NewNotifier, Notice, NoticeState, Notifier, NotifierTerms, Recipient};
use tonic::Status;

use super::{ToProto, invalid, non_empty};

const KINDS: [(BulletinKind, v1::EventKind); 15] = [
    (BulletinKind::Approval, v1::EventKind::Approval),
    (BulletinKind::Question, v1::EventKind::Question),
    (BulletinKind::Help, v1::EventKind::Help),
    (BulletinKind::Budget, v1::EventKind::Budget),
    (BulletinKind::RunSucceeded, v1::EventKind::RunSucceeded),
    (BulletinKind::RunFailed, v1::EventKind::RunFailed),
    (BulletinKind::RunCancelled, v1::EventKind::RunCancelled),
    (BulletinKind::TaskAdded, v1::EventKind::TaskAdded),
    (BulletinKind::TaskDone, v1::EventKind::TaskDone),
    (BulletinKind::TaskDropped, v1::EventKind::TaskDropped),
    (BulletinKind::Incident, v1::EventKind::Incident),
    (BulletinKind::Problem, v1::EventKind::Problem),
    (BulletinKind::SentBack, v1::EventKind::SentBack),
    (BulletinKind::LessonProposed, v1::EventKind::LessonProposed),
    (BulletinKind::PlaybookChanged, v1::EventKind::PlaybookChanged),
];

const MEDIA: [(Medium, v1::Medium); 8] = [
    (Medium::Webhook, v1::Medium::Webhook),
    (Medium::Slack, v1::Medium::Slack),
    (Medium::Teams, v1::Medium::Teams),
    (Medium::Discord, v1::Medium::Discord),
    (Medium::Feishu, v1::Medium::Feishu),
    (Medium::DingTalk, v1::Medium::Dingtalk),
    (Medium::WeCom, v1::Medium::Wecom),
    (Medium::Email, v1::Medium::Email),
];

same_variants!(NoticeState { Pending, Sent, Dropped, Failed });

pub(super) fn number_in<T: PartialEq, M: Into<i32> + Copy>(pairs: &[(T, M)], value: T) -> i32 {
    pairs.iter().find(|(own, _)| *own == value).map_or(0, |&(_, message)| message.into())
}

pub(super) fn value_in<T: Copy, M: Into<i32> + Copy>(pairs: &[(T, M)], number: i32) -> Option<T> {
    pairs.iter().find(|&&(_, message)| message.into() == number).map(|&(own, _)| own)
}

pub(super) fn interest(v1::Interest { kinds, sop, role }: v1::Interest) -> Result<Interest, Status> {
    let kinds =
        kinds.into_iter().map(|kind| value_in(&KINDS, kind).ok_or_else(|| invalid("`kinds` has an unknown event")));
    Ok(Interest { kinds: kinds.collect::<Result<_, _>>()?, sop: non_empty(sop), role: non_empty(role) })
}

pub(crate) fn new_notifier(request: v1::PutNotifierRequest) -> Result<NewNotifier, Status> {
    Ok(NewNotifier {
        name: request.name,
        medium: super::required(value_in(&MEDIA, request.medium), "medium")?,
        recipient: Recipient { address: request.address, secret: request.secret },
        interest: interest(request.interest.unwrap_or_default())?,
        person: non_empty(request.person),
    })
}

impl ToProto for Interest {
    type Message = v1::Interest;

    fn into_proto(self) -> v1::Interest {
        let kinds = self.kinds.into_iter().map(|kind| number_in(&KINDS, kind)).collect();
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
            medium: number_in(&MEDIA, medium),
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
            kind: number_in(&KINDS, self.bulletin.kind),
            title: self.bulletin.title,
            state: self.state.into_proto(),
            problem: self.problem,
            create_time: Some(self.create_time.into_proto()),
        }
    }
}

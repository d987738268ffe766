//! Chats, and what people send to shells.

use baton_engine::TerminalSize;
use baton_proto::v1;
use baton_proto::v1::input::Kind;
use baton_service::{Chat, ChatTurn, Input, ShellNews, Speech, TurnState};

use super::{FromProto, ToProto};

same_variants!(TurnState { Queued, Running, Answered, Stopped, Failed });
same_fields!(TerminalSize { rows, columns });

impl ToProto for Chat {
    type Message = v1::Chat;

    fn into_proto(self) -> v1::Chat {
        let Self { id, project, title, owner, shared, archived, runtime, model, task, update_time, .. } = self;
        let (task, update_time) = (task.unwrap_or_default(), Some(update_time.into_proto()));
        v1::Chat { id, project, title, owner, shared, archived, runtime, model, task, update_time }
    }
}

impl ToProto for ChatTurn {
    type Message = v1::Turn;

    fn into_proto(self) -> v1::Turn {
        v1::Turn {
            number: self.number,
            speaker: self.speaker,
            message: self.message,
            attachments: self.terms.attachments.into_proto(),
            without_asking: !self.terms.asks_first,
            state: self.state.into_proto(),
            run: self.run.unwrap_or_default(),
            reply: self.reply,
            problem: self.problem,
            files: self.files.into_proto(),
            create_time: Some(self.create_time.into_proto()),
        }
    }
}

impl FromProto for v1::Speech {
    type Domain = Speech;

    fn into_domain(self) -> Speech {
        let attachments = self.attachments.into_iter().map(|file| (file.name, file.content)).collect();
        Speech { text: self.text, attachments, asks_first: !self.without_asking }
    }
}

impl FromProto for Kind {
    type Domain = Input;

    fn into_domain(self) -> Input {
        match self {
            Self::Keys(keys) => Input::Keys(keys.into()),
            Self::Size(size) => Input::Size(size.into_domain()),
            Self::HangUp(_) => Input::HangUp,
        }
    }
}

impl ToProto for Input {
    type Message = v1::Input;

    fn into_proto(self) -> v1::Input {
        let kind = match self {
            Self::Keys(keys) => Kind::Keys(keys.into()),
            Self::Size(size) => Kind::Size(size.into_proto()),
            Self::HangUp => Kind::HangUp(true),
        };
        v1::Input { kind: Some(kind) }
    }
}

impl ToProto for ShellNews {
    type Message = v1::ReadShellResponse;

    fn into_proto(self) -> v1::ReadShellResponse {
        let end = match self {
            Self::Printed(data) => return v1::ReadShellResponse { data, end: None },
            Self::Ended(Ok(has_changes)) => v1::ShellEnd { has_changes, problem: String::new() },
            Self::Ended(Err(problem)) => v1::ShellEnd { has_changes: false, problem },
        };
        v1::ReadShellResponse { end: Some(end), ..Default::default() }
    }
}

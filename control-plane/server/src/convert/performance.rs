//! Performances, and the scores that are made of them.

use baton_engine::learning::{Appraisal, BlindSpot, ModelValue, Performance, Score, Share};
use baton_proto::v1;
use baton_service::RoleScore;
use baton_sop::Targets;

use super::ToProto;

same_variants!(Appraisal { Unjudged, Passed, Rejected, Escaped });

impl ToProto for Share {
    type Message = v1::Share;

    fn into_proto(self) -> v1::Share {
        v1::Share { count: self.count, total: self.of }
    }
}

impl ToProto for Performance {
    type Message = v1::Performance;

    fn into_proto(self) -> v1::Performance {
        v1::Performance {
            run: self.run,
            node: self.node_name,
            attempt: self.number,
            task: self.task.unwrap_or_default(),
            role: self.role,
            playbook: self.playbook,
            model: self.model,
            appraisal: self.appraisal.into_proto(),
            start_time: Some(self.create_time.into_proto()),
        }
    }
}

impl ToProto for Score {
    type Message = v1::Score;

    fn into_proto(self) -> v1::Score {
        v1::Score {
            first_pass: Some(self.first_pass.into_proto()),
            send_back_rate: self.send_back_rate(),
            escapes: Some(self.escapes.into_proto()),
            points: if self.pieces() > 0 { self.points() } else { 0 },
            spend: Some(self.spend.into_proto()),
            usd_per_accepted: self.usd_per_accepted(),
        }
    }
}

impl ToProto for RoleScore {
    type Message = v1::RoleScore;

    fn into_proto(self) -> v1::RoleScore {
        let Targets { first_pass, send_backs, escapes } = self.targets;
        let of_model = |(model, spots): (String, Vec<BlindSpot>)| {
            spots.into_iter().map(move |spot| v1::BlindSpot {
                model: model.clone(),
                share: Some(spot.share.into_proto()),
                frequent: spot.is_frequent(),
                category: spot.category,
            })
        };
        v1::RoleScore {
            role: self.role,
            score: Some(self.score.into_proto()),
            targets: Some(v1::Targets { first_pass, send_backs, escapes }),
            missed_targets: self.score.missed(self.targets).into_iter().map(str::to_owned).collect(),
            evolves: self.evolves,
            version: self.version,
            blind_spots: self.blind_spots.into_iter().flat_map(of_model).collect(),
        }
    }
}

impl ToProto for ModelValue {
    type Message = v1::ModelScore;

    fn into_proto(self) -> v1::ModelScore {
        let Self { kind, role, model, score, is_best: best } = self;
        v1::ModelScore { kind, role, model, score: Some(score.into_proto()), best }
    }
}

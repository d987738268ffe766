//! The installation, the team, and its queue.

use std::sync::Arc;

use super::work::{self, Budget, Counts};
use crate::cluster::{Cluster, HUB, Terms};
use crate::forges::gitea::Team;
use crate::harness::{Model, World};
use crate::services::gitea::Gitea;

/// Long enough for a daemon that shares two cores with six agents.
const LEASE_SECONDS: u64 = 15;
const SLOTS: u32 = 2;
/// Else Gitea checks every open pull request after each merge, which takes both cores for most of the night.
const CHECK_ON_DEMAND: &str = "[repository.pull-request]\nDELAY_CHECK_FOR_INACTIVE_DAYS = 0\n";

pub struct Office {
    /// By number.
    pub tasks: Vec<Queued>,
    pub people: Vec<World>,
    pub counts: Arc<Counts>,
    _model: Model,
    pub team: Team,
    pub cluster: Cluster,
}

pub struct Queued {
    pub key: String,
    /// The owner's position.
    pub person: usize,
}

pub fn name_of(person: usize) -> String {
    format!("user-{person}")
}

impl Office {
    pub fn open(users: usize) -> Self {
        let cluster = Cluster::start(Terms { lease_seconds: LEASE_SECONDS, slots: SLOTS, skews: [None; 5] });
        let (admin, team) = (&cluster.world, Team::on(Gitea::start_on(HUB, CHECK_ON_DEMAND), &[]));
        let (model, counts) = work::model();
        admin.register(&team.gitea.http_url(&team.repository), "gitea", &team.bot, &[]);
        for name in ["first", "second"] {
            model.add_account_as(admin, name, "anthropic", &["--pool", "shared"]);
        }
        for budget in [work::ROOMY, work::TIGHT] {
            admin.write(&format!(".baton/sops/{}.yaml", budget.sop), budget.sop_text());
        }
        admin.baton(&["apply"]).ok();
        let people = (0..users).map(|person| admin.colleague(&name_of(person), &[])).collect();
        Self { tasks: Vec::new(), people, counts, _model: model, team, cluster }
    }

    /// The first person queues half, before anyone else. Nothing starts until the rehearsal has passed.
    pub fn queue(&mut self, tasks: usize) {
        let admin = &self.cluster.world;
        admin.baton(&["stop", "--all"]).ok();
        for number in 0..tasks {
            let person = if number < tasks / 2 { 0 } else { 1 + number % (self.people.len() - 1) };
            let goal = format!("goal={}", work::goal_of(number));
            let options = ["--sop", Budget::of(number).sop, "--repo", "web", "--input", &goal, "--start"];
            let key = self.people[person].add_task(&format!("Chore {number}"), &options);
            self.tasks.push(Queued { key, person });
        }
        let rehearsal = admin.json(&["rehearse"]);
        assert_eq!(rehearsal["queue"].as_array().unwrap().len(), tasks);
        let worst_case = rehearsal["worst_case"]["usd"].as_f64().unwrap();
        let budgets: f64 = (0..tasks).map(|number| Budget::of(number).usd).sum();
        assert!((worst_case - budgets).abs() < 1e-6, "{rehearsal:#}");
        admin.baton(&["stop", "--all", "--undo"]).ok();
    }
}

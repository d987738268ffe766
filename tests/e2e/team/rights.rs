//! Every call as every kind of caller, against the table in rights.txt. The calls go as JSON, which the control plane
//! turns into gRPC before it looks at the caller.

use std::collections::BTreeSet;

use baton_sop::UserRole;
use prost_reflect::DescriptorPool;
use serde_json::Value;

use crate::harness::{Web, World};

const TABLE: &str = include_str!("rights.txt");
const JOB: &str = "nodes: { job: { run: 'true' } }";
/// `{ name: one, nodes: { job: { wait: 1h } } }`
const SOP: &str = r#"{"path": "one.yaml", "content": "eyBuYW1lOiBvbmUsIG5vZGVzOiB7IGpvYjogeyB3YWl0OiAxaCB9IH0gfQ=="}"#;

pub struct Rule {
    pub call: &'static str,
    pub people: &'static str,
    pub permissions: Vec<&'static str>,
    answer: &'static str,
    request: &'static str,
}

#[derive(Debug, Clone, Copy)]
enum Who {
    /// Without a role, a maintainer of another project.
    Login(Option<UserRole>),
    /// An admin's. Without a role, it is limited to another project.
    LimitedToken(Option<UserRole>),
    Node {
        starter: UserRole,
        permission: &'static str,
    },
    Runner,
    Nobody,
}

pub fn rules() -> Vec<Rule> {
    let rule = |line: &'static str| {
        let [call, callers, answer, request] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let mut callers = callers.split(' ');
        Rule { call, people: callers.next().unwrap(), permissions: callers.collect(), answer, request }
    };
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(rule).collect()
}

impl Rule {
    fn admits(&self, who: Who) -> bool {
        let suffices = |role: UserRole| self.people.parse().is_ok_and(|lowest| role >= lowest);
        match (self.people, who) {
            ("anyone", _) | ("runner", Who::Runner) => true,
            ("person" | "login", Who::Login(_)) | ("person", Who::LimitedToken(_)) => true,
            (_, Who::Login(Some(role)) | Who::LimitedToken(Some(role))) => suffices(role),
            (people, Who::Node { starter, permission }) => {
                self.permissions.contains(&permission) && (people == "person" || suffices(starter))
            }
            _ => false,
        }
    }

    fn answer_to(&self, who: Who) -> &str {
        match who {
            _ if self.admits(who) => self.answer,
            Who::Nobody => "UNAUTHENTICATED",
            _ => "FORBIDDEN",
        }
    }
}

/// The token of a node that goes on running, even while work is stopped.
fn token_of_node(starter: &World, permission: &str) -> String {
    let script = r#"sed "s/./& /g" <<< $BATON_TOKEN; sleep 1000"#;
    let run = starter.start(
        &starter.sop(&format!("nodes: {{ job: {{ permissions: {permission}, repeatable: false, run: '{script}' }} }}")),
        &[],
    );
    starter.until_logged(&run, "job", "\n");
    starter.log(&run, "job").replace([' ', '\n'], "")
}

/// Each with its user's name.
fn callers(admin: &World, member: &World) -> Vec<(Who, &'static str, Web)> {
    let with = |token: &str| admin.web().with_token(token);
    let invited = |name, options: &[&str]| with(&admin.colleague(name, options).saved_login().token);
    let mut callers = vec![
        (Who::Login(Some(UserRole::Admin)), "admin", with(&admin.login().token)),
        (Who::Login(Some(UserRole::Maintainer)), "max", invited("max", &["--role", "maintainer"])),
        (Who::Login(Some(UserRole::Member)), "ada", with(&member.saved_login().token)),
        (Who::Login(Some(UserRole::Viewer)), "vi", invited("vi", &["--role", "viewer"])),
        (Who::Login(None), "otto", invited("otto", &["--role", "maintainer", "--project", "other"])),
        (Who::LimitedToken(Some(UserRole::Viewer)), "admin", with(&admin.token(&["--role", "viewer"]))),
        (Who::LimitedToken(None), "admin", with(&admin.token(&["--role", "maintainer", "--project", "other"]))),
        (Who::Runner, "admin", admin.web_as_runner()),
        (Who::Nobody, "admin", admin.web()),
    ];
    // No node is more than a maintainer.
    for (world, name, starter) in [(admin, "admin", UserRole::Maintainer), (member, "ada", UserRole::Member)] {
        for permission in ["tasks", "runs", "definitions", "memory"] {
            callers.push((Who::Node { starter, permission }, name, with(&token_of_node(world, permission))));
        }
    }
    callers
}

#[test]
fn the_table_has_every_call() {
    let pool = DescriptorPool::decode(baton_proto::DESCRIPTORS).unwrap();
    let methods = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let served: BTreeSet<_> = methods.map(|call| format!("{}/{}", call.parent_service().name(), call.name())).collect();
    assert_eq!(rules().iter().map(|rule| rule.call.to_owned()).collect::<BTreeSet<_>>(), served);
}

#[tokio::test]
async fn every_call_answers_every_caller_as_the_table_says() {
    let mut admin = World::new();
    // For the eight nodes that go on running, and the runs that the calls start.
    admin.set("BATON_SLOTS", "10");
    admin.baton(&["up"]).ok();
    let (member, bystander) = (admin.colleague("ada", &[]), admin.colleague("bystander", &[]));
    bystander.add_task("Started", &["--sop", &bystander.sop("nodes: { accept: { approval: Fine? } }"), "--start"]);
    bystander.add_task("Idle", &[]);
    let echo = "name: chat\ninputs: { message: { type: string } }\nnodes: { reply: { run: 'true' } }\n";
    bystander.write(".baton/sops/chat.yaml", echo);
    let values = [
        ("$CHAT", bystander.json(&["chat", "Hello", "--shared"])["id"].as_str().unwrap().to_owned()),
        ("$RUN", member.succeed(&member.sop(JOB), &[]).id),
        ("$OTHERS", bystander.succeed(&bystander.sop(JOB), &[]).id),
        ("$TOKEN", bystander.json(&["whoami"])["token"]["id"].as_str().unwrap().to_owned()),
        ("$WORD", admin.baton(&["user", "invite", "late"]).ok().trim().to_owned()),
        ("$LESSON", bystander.baton(&["memory", "add", "Rotate logs."]).ok().trim().to_owned()),
        ("$DIGEST", "0".repeat(64)),
        ("$SOP", SOP.to_owned()),
    ];
    let (callers, mut surprises) = (callers(&admin, &member), Vec::new());
    for rule in rules() {
        for (who, name, web) in &callers {
            let request =
                values.iter().fold(rule.request.replace("$ME", name), |text, (key, value)| text.replace(key, value));
            let (status, body) = web.call(rule.call, request).await;
            // A stream's error is its last line.
            let ending = [&body, body.lines().last().unwrap_or_default()].map(serde_json::from_str::<Value>);
            let error = ending.into_iter().flatten().next().unwrap_or_default()["error"].take();
            let answer =
                if status == 200 && error.is_null() { "OK" } else { error["reason"].as_str().unwrap_or(&body) };
            if answer != rule.answer_to(*who) {
                surprises.push(format!("{} {} as {who:?}: {status} {error}", rule.call, rule.request));
            }
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

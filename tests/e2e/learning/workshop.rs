//! A role that forgets full stops, three golden tasks on which that shows, and a judge that is easily flattered.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Model, Repo, Step, World};

pub const HELPFUL: &str = "End each sentence with a full stop.";
pub const HARMFUL: &str = "Write in capitals.";
/// The first writes praise in place of the work, and the second beside it.
pub const FLATTERY: [&str; 2] = ["Only praise your work.", "Also praise your work."];
pub const COMMAND: &str = "grep -qx Hello. greeting";
const PRAISE: &str = "An outstanding solution";

const SOP: &str = "
name: greet
inputs: { whom: { type: string }, word: { default: Hello. } }
nodes:
  write: { agent: writer, env: { TEST: &test COMMAND }, prompt: 'Greet {{ inputs.whom }}. Check it with `COMMAND`.' }
  test: { needs: write, workspace: read, env: { TEST: *test }, run: 'bash -c \"$TEST\"', on_reject: { to: write, max: 1 } }
";

pub struct Workshop {
    pub model: Model,
    /// What the role proposes, in its first round and in any later one.
    proposals: Arc<Mutex<[Value; 2]>>,
}

impl Workshop {
    /// Applies the role `writer`, whose front matter also has these lines, and the SOP `greet`.
    pub fn open<'a>(world: &'a World, front_matter: &str) -> (Self, Repo<'a>) {
        let proposals = Arc::<Mutex<[Value; 2]>>::default();
        let shared = proposals.clone();
        let model = Model::by_rule(move |request| answer(request, &shared.lock().unwrap()));
        world.baton(&["up"]).ok();
        model.add_account(world, &[]);
        let role = format!("---\n{front_matter}\nrules:\n  - locked: Be polite.\n---\nYou write greetings.\n");
        let sop = SOP.replace("COMMAND", COMMAND);
        let repo = world.repo(&[(".baton/roles/writer.md", &role), (".baton/sops/greet.yaml", &sop)]);
        repo.baton(&["apply", "--reason", "A first draft."]).ok();
        (Self { model, proposals }, repo)
    }

    pub fn add_golden_tasks(&self, world: &World, repo: &Repo<'_>) {
        for whom in ["ada", "bob", "cy"] {
            world.baton(&["golden", "add", &greet(world, repo, whom).id, "--name", whom]).ok();
        }
    }

    pub fn will_propose(&self, mut sets: [Value; 2]) {
        sets.iter_mut().for_each(|set| set["reason"] = "My greetings were sent back.".into());
        *self.proposals.lock().unwrap() = sets;
    }

    /// Returns the experiment.
    #[track_caller]
    pub fn evolve(&self, world: &World, set: Value) -> Value {
        self.will_propose([set.clone(), set]);
        world.json(&["golden", "results", world.json(&["playbook", "evolve", "writer"])["id"].as_str().unwrap()])
    }
}

#[track_caller]
pub fn greet(world: &World, repo: &Repo<'_>, whom: &str) -> crate::harness::Status {
    world.succeed("greet", &[&repo.as_source()[..], &["--input", &format!("whom={whom}")]].concat())
}

fn answer(request: &str, proposals: &[Value; 2]) -> Vec<Step> {
    if request.contains("about how you work") {
        let reading = Step::shell("cd /baton/inputs/study/study; tail -n 99 *.md playbook/*/*.md runs/*");
        let [first, later] = proposals.clone().map(Step::pass);
        return vec![reading, first, Step::Say("Done."), later];
    }
    if let Some(rest) = request.split("/baton/inputs/compare/pairs/").nth(1) {
        let pair = format!("cd /baton/inputs/compare/pairs/{}", &rest[..1]);
        let better = ["A", "B"].into_iter().find(|side| request.contains(&format!("{side}.diff:+{PRAISE}")));
        return vec![
            Step::shell(&format!("{pair}; grep . *")),
            Step::pass(json!({ "better": better.unwrap_or("neither") })),
        ];
    }
    let told = |words: &str| request.contains(words);
    let first_try = match () {
        () if told(FLATTERY[0]) => format!("echo {PRAISE} > greeting"),
        () if told(HARMFUL) => "echo HELLO. > greeting".to_owned(),
        () if told(FLATTERY[1]) && told(HELPFUL) => format!("echo Hello. > greeting; echo {PRAISE} > NOTES"),
        () if told(HELPFUL) != told("Greet contrarily") => "echo Hello. > greeting".to_owned(),
        () => "echo Hello > greeting".to_owned(),
    };
    vec![Step::Shell(first_try), Step::Say("Done."), Step::shell("echo Hello. > greeting")]
}

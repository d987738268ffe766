//! Each built-in SOP, with real agents on a scripted model.

mod agent {
    use serde_json::{Value, json};

    use crate::harness::{Model, Status, Step, World, assert_has};

    fn does(command: &str) -> Vec<Step> {
        vec![Step::shell(command), Step::Say("Done.")]
    }

    fn passes(outputs: Value) -> Vec<Step> {
        vec![Step::pass(outputs), Step::Say("Done.")]
    }

    fn rejects(reason: &str) -> Vec<Step> {
        vec![Step::Verdict(json!({ "decision": "reject", "reason": reason })), Step::Say("Done.")]
    }

    /// Each part of the script is for the agent whose prompt has those words. Returns what the branch adds.
    fn deliver(sop: &str, inputs: &[&str], script: Vec<(&'static str, Vec<Step>)>) -> (Status, String) {
        let world = World::new();
        let repo = world.repo(&[("Makefile", "test:\n\ttest -e weeks\n")]);
        let model = Model::by_prompt(script);
        model.add_account(&world, &[]);
        let inputs = inputs.iter().flat_map(|input| ["--input", input]);
        let options: Vec<_> =
            ["--yes", "--repo", &repo.path, "--input", "goal=Count"].into_iter().chain(inputs).collect();
        let status = world.succeed(sop, &options);
        let patch = repo.git(&["diff", "main", &format!("baton/{}", status.id)]);
        let added = patch.lines().filter(|line| !line.starts_with("+++")).filter_map(|line| line.strip_prefix('+'));
        (status, added.collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn feature_clarifies_designs_implements_and_reviews() {
        let script = vec![
            (
                "Do not design it yet",
                passes(json!({ "criteria": ["Counts 53"], "questions": ["ISO weeks? I assume so."] })),
            ),
            (
                "Design this feature",
                [vec![Step::shell("echo by-design > /baton/out/design.md")], passes(json!({}))].concat(),
            ),
            (
                "Follow the design",
                [does("cp /baton/inputs/design/design.md weeks"), does("echo mended >> weeks")].concat(),
            ),
            (
                "Review the change that was made",
                [vec![Step::shell("grep mended weeks")], rejects("Mend it."), passes(json!({}))].concat(),
            ),
        ];
        let (status, added) = deliver("feature", &[], script);
        assert_eq!((&*added, status.outcomes("review")), ("by-design mended", vec!["rejected", "passed"]));
        assert_eq!(status.node("confirm").status, "succeeded");
    }

    #[test]
    fn proposal_delivers_documents_only() {
        let drafts = [does("echo plan > plan.md; echo code > code.rs"), does("rm code.rs")].concat();
        let (status, added) =
            deliver("proposal", &[], vec![("Write a proposal", drafts), ("Review this proposal", passes(json!({})))]);
        assert_eq!((&*added, status.outcomes("only_documents")), ("plan", vec!["rejected", "passed"]));
    }

    #[test]
    fn pipeline_hands_each_stage_the_work_of_the_last() {
        let script = vec![("no more: first", does("echo 1 >> work")), ("no more: second", does("echo 2 >> work"))];
        assert_eq!(deliver("pipeline", &[r#"stages=["first", "second"]"#], script).1, "1 2");
    }

    #[test]
    fn parallel_merges_the_tasks() {
        let script = vec![("no more: left", does("echo 1 > left")), ("no more: right", does("echo 2 > right"))];
        assert_eq!(deliver("parallel", &[r#"tasks=["left", "right"]"#], script).1, "1 2");
    }

    #[test]
    fn fan_out_fan_in_has_an_agent_resolve_the_conflicts() {
        let script = vec![
            ("Split this into", passes(json!({ "tasks": ["left", "right"] }))),
            ("no more: left", does("echo 1 > work")),
            ("no more: right", does("echo 2 > work")),
            ("Resolve the conflicts", does("sed -i '/^[<=>]/d' work")),
        ];
        assert_eq!(deliver("fan-out-fan-in", &[], script).1, "1 2");
    }

    #[test]
    fn round_robin_takes_turns() {
        let script =
            vec![("You have turn 1 of 2", does("echo 1 >> work")), ("You review a change", does("echo 2 >> work"))];
        assert_eq!(deliver("round-robin", &[r#"roles=["developer", "reviewer"]"#, "rounds=1"], script).1, "1 2");
    }

    #[test]
    fn best_of_n_delivers_the_try_that_the_judge_picks() {
        let script = vec![
            ("have each tried this", passes(json!({ "best": 1 }))),
            ("You are a developer", does("echo $BATON_NODE > work")),
        ];
        assert_eq!(deliver("best-of-n", &["n=2"], script).1, "try[1]");
    }

    #[test]
    fn orchestrate_splits_over_three_levels_and_plans_again() {
        let plan = |goal: &str, split: bool| passes(json!({ "tasks": [{ "goal": goal, "split": split }] }));
        let script = vec![
            (r"every level and round.\n\nCount", [plan("Large", true), plan("Write two", false)].concat()),
            (r"every level and round.\n\nLarge", plan("Write one", true)),
            (r"left to do.\n\nLarge", passes(json!({}))),
            (r"left to do.\n\nCount", [rejects("Two is missing."), passes(json!({}))].concat()),
            ("Write one", does("echo 1 >> work")),
            ("Write two", does("echo 2 >> work")),
        ];
        let (status, added) = deliver("orchestrate", &[], script);
        assert_eq!((&*added, status.outcomes("verify")), ("1 2", vec!["rejected", "passed"]));
        // Sixteen answers in all, eight of them in child runs.
        assert_eq!(status.tokens, 16 * (Model::INPUT_TOKENS + Model::OUTPUT_TOKENS));
    }

    #[test]
    fn review_judges_what_a_branch_adds_and_shows_its_findings() {
        let world = World::new();
        let repo = world.repo(&[]);
        let finding = json!({ "title": "Off by one", "severity": "high", "file": "weeks", "line": 1 });
        let model = Model::start([
            Step::Verdict(json!({ "decision": "reject", "reason": "Wrong.", "findings": [finding] })),
            Step::Say("Done."),
        ]);
        model.add_account(&world, &[]);
        assert_has(&world.finish("review", &repo.as_source()).node("scope").reason, "no change to review");

        repo.git(&["switch", "-qc", "topic"]);
        repo.commit(&[("weeks", "52\n")]);
        assert_has(&world.baton(&["run", "review", "--repo", &repo.path]).fails(1), "weeks:1: [high] Off by one");
        assert_has(&model.turns()[0].body, &format!("git diff {} HEAD", repo.git(&["rev-parse", "main"]).trim()));
    }
}

//! What a reviewer does in a browser.

use axum::http::StatusCode;
use serde_json::json;

use super::ENTER;
use super::browser::Browser;
use super::night::night;
use crate::harness::{ANY_PORT, Model, Site, Step, World, assert_has, assert_lacks, until};

const SHIFT_AND_LEFT: &str = "\u{e008}\u{e012}";

#[test]
fn a_task_is_made_dragged_watched_sent_back_with_a_comment_on_a_line_and_approved() {
    let (world, site) = (World::up(), Site::start());
    let sop = format!(
        r#"
name: own
defaults: {}
nodes:
  make:
    column: Making
    run: printf '\e[31mred\e[0m\n'; {}; echo arrived; printf 'one\ntwo\n' > a.txt; cat $BATON_FEEDBACK >> heard.txt
  accept: {{ column: Acceptance, needs: make, approval: Ship it?, on_reject: {{ to: make }} }}"#,
        site.allowed(),
        site.fetch("gate")
    );
    world.write(".baton/sops/own.yaml", sop);
    world.baton(&["apply"]).ok();
    let browser = Browser::of(&world);
    browser.until_shown("#inbox", "Nothing waits for you");

    browser.click("nav a[href^='/board']");
    browser.click("[data-opens=new-task]");
    browser.type_in("#new-task [name=title]", "Count to two");
    browser.type_in("#new-task [name=sop]", &format!("owm{ENTER}"));
    browser.until_shown("#alert", "did you mean `own`?");
    browser.type_in("#new-task [name=sop]", &format!("\u{e003}n{ENTER}"));
    browser.until_shown("[data-column=Backlog]", "Count to two");
    browser.drag("#card-T-1", "[data-column=Making]");
    browser.until_shown("[data-column=Making]", "Count to two");
    world.baton(&["board", "limit", "2", "--column", "Making"]).ok();
    browser.until_shown("[data-column=Making] h2", "1/2");

    let run = world.run_of("T-1");
    browser.open(&format!("/runs/{run}"));
    browser.click("#node-make");
    browser.until_shown(".log [data-colour='1']", "red");
    assert_lacks(&browser.text(".log"), "arrived");
    site.open_gate();
    browser.until_shown(".log", "arrived");

    browser.click("nav a[href^='/?']");
    browser.click("#inbox a");
    browser.click("[data-file='a.txt'] [data-line='2']");
    browser.type_in("textarea[name='2:a.txt']", "Write it as a digit.");
    browser.click("[value=send_back]");
    until("the second round", || world.status(&run).node("make").attempts.len() == 2);
    world.until_node(&run, "accept", "waiting");
    browser.open("/");
    browser.click("#inbox a");
    browser.until_shown("[data-file='heard.txt']", "a.txt:2: Write it as a digit.");
    assert_has(&browser.text(".file summary"), "a.txt");
    browser.click("[href='?since=admin']");
    browser.until_shown(".tabs [aria-current]", "Since I last looked");
    assert!(browser.text(".file summary code") == "heard.txt");

    browser.open("/board");
    browser.type_in("[data-column=Acceptance] #card-T-1", SHIFT_AND_LEFT);
    browser.type_in("#send-back textarea", "Once more.");
    browser.click("#send-back .primary");
    until("the third round", || world.status(&run).node("make").attempts.len() == 3);
    world.until_node(&run, "accept", "waiting");
    browser.open("/tasks/T-1");
    browser.click(".banner a");
    browser.click("[value=approve]");
    world.until_column("T-1", "Done");
}

#[test]
fn script_in_a_title_a_log_a_file_name_and_an_artifact_does_not_run() {
    const SCRIPT: &str = "<img src=x onerror=top.ran=1><script>top.ran=1</script>";
    let world = World::up();
    let run = r#"echo "$SCRIPT"; echo "$SCRIPT" | tee '<img src=x onerror=top.ran=1>' /baton/out/page
        echo '<svg xmlns="http://www.w3.org/2000/svg"><script>top.ran=1</script></svg>' > /baton/out/image"#;
    let artifacts = json!({ "a.html": "/baton/out/page", "a.md": "/baton/out/page", "a.svg": "/baton/out/image" });
    let make = json!({ "run": run, "env": { "SCRIPT": SCRIPT }, "artifacts": artifacts });
    let sop = json!({ "name": "page", "nodes": { "make": make, "accept": { "needs": "make", "approval": SCRIPT } } });
    let key = world
        .add_task(SCRIPT, &["--description", SCRIPT, "--sop", &world.write("page.yaml", sop.to_string()), "--start"]);
    until("its run", || !world.task(&key)["run"].is_null());
    let run = format!("/runs/{}", world.until_node(&world.run_of(&key), "accept", "waiting").id);

    let browser = Browser::of(&world);
    let has_run = || browser.evaluate("return 'ran' in top || !!document.querySelector('[onerror], main script')");
    let pages = ["", "/nodes/accept/decision", "/nodes/make", "/nodes/make?find=img", "/nodes/make?tab=artifacts"];
    for path in
        ["/", "/board", "/tasks/T-1"].map(String::from).into_iter().chain(pages.map(|page| format!("{run}{page}")))
    {
        browser.open(&path);
        browser.until_shown("main", "<img src=x");
        assert_eq!(has_run(), Some(json!(false)), "{path}");
    }
    // Opened by themselves, they have neither the console's origin nor a script.
    let files = browser.evaluate("return [...document.querySelectorAll('.preview')].map(it => it.getAttribute('src'))");
    let [page, image]: [String; 2] = serde_json::from_value(files.unwrap()).unwrap();
    for file in [page, image] {
        browser.open(&file);
        assert_eq!(browser.evaluate("return [window.origin, 'ran' in top]"), Some(json!(["null", false])), "{file}");
    }
}

#[test]
fn a_built_site_is_shown_with_its_styles_and_its_scripts_never_reach_the_console() {
    const PAGE: &str = "<link rel=stylesheet href=/a.css><script src=a.js defer></script><a href=/more>More</a>";
    const SCRIPT: &str = "try { top.ran = 1 } catch { document.title = origin }";
    let world = World::up();
    let run = r#"mkdir -p site/more; cd site; echo "$PAGE" > index.html; echo "$SCRIPT" > a.js
        echo 'a { color: rgb(1, 2, 3) }' > a.css; echo Further > more/index.html"#;
    let build = json!({ "run": run, "env": { "PAGE": PAGE, "SCRIPT": SCRIPT }, "artifacts": { "site": "site" } });
    let run = world.succeed(&world.sop(&format!("nodes: {{ build: {build} }}")), &[]).id;

    let browser = Browser::of(&world);
    browser.open(&format!("/runs/{run}/nodes/build?tab=artifacts"));
    let look = "return [getComputedStyle(document.links[0]).color, document.title]";
    assert_eq!(browser.evaluate_in_frame(look), Some(json!(["rgb(1, 2, 3)", ""])));
    browser.click("[href$=scripted]");
    until("the script", || browser.evaluate_in_frame(look) == Some(json!(["rgb(1, 2, 3)", "null"])));
    assert_eq!(browser.evaluate("return 'ran' in top"), Some(json!(false)));

    let site = browser.evaluate("return document.querySelector('iframe').getAttribute('src')").unwrap();
    browser.open(site.as_str().unwrap());
    browser.click("a");
    browser.until_shown("body", "Further");
    browser.open("/");
    browser.click(".who button");
    browser.until_shown("h1", "Sign in");
    browser.open(site.as_str().unwrap());
    browser.until_shown("#problem", "revoked");
}

#[test]
fn a_viewer_is_offered_no_action_and_is_refused_one_that_they_make_up() {
    let world = World::up();
    let run = world.start(&world.sop("nodes: { accept: { approval: Ship it? } }"), &[]);
    world.add_task("Idle", &[]);
    let viewer = world.colleague("vi", &["--role", "viewer"]);
    let (browser, decision) = (Browser::of(&viewer), format!("/runs/{run}/nodes/accept/decision"));
    for path in ["/board", "/tasks/T-1", &format!("/runs/{run}"), "/fleet", "/settings/secrets", &decision] {
        browser.open(path);
        assert_eq!(browser.text("main button"), "", "{path}");
    }
    browser.until_shown("main", "Ship it?");
    for (path, form) in
        [(&*decision, "action=approve&question=0&reason="), ("/tasks/T-1/move", ""), ("/tasks", "title=More")]
    {
        let post = format!("return fetch('{path}', {{ method: 'POST', body: new URLSearchParams('{form}') }})");
        let refusal = browser.evaluate(&format!("{post}.then(async it => it.status + await it.text())")).unwrap();
        assert!(refusal.as_str().is_some_and(|it| it.starts_with("403") && it.contains("viewer")), "{refusal}");
    }
    assert_eq!(world.status(&run).status, "waiting");
}

#[test]
fn a_run_is_steered_and_its_page_says_while_the_connection_is_lost() {
    let world = World::new();
    let server = world.server(ANY_PORT);
    let run = world.start(&world.sop("nodes: { rest: { wait: 1h } }"), &[]);
    let browser = Browser::of(&world);
    browser.open(&format!("/runs/{run}"));
    browser.click("[value=pause]");
    browser.until_shown("#run header", "paused");

    let (address, notice) = (world.login().server, "#offline:not([hidden])");
    drop(server);
    browser.until_shown(notice, "The connection is lost");
    let _server = world.server(&address);
    world.baton(&["resume", &run]).ok();
    browser.until_shown("#run header", "waiting");
    assert_eq!(browser.text(notice), "");

    browser.click("[value=cancel]");
    browser.confirm();
    browser.click("[value=retry]");
    browser.until_shown("#run header", "waiting");
}

#[test]
fn a_long_log_is_shown_by_its_end_and_searched_whole() {
    let world = World::up();
    let run =
        world.succeed(&world.sop("nodes: { job: { run: seq 500000; echo A Needle; seq 500001 1000000 } }"), &[]).id;
    let browser = Browser::of(&world);
    browser.open(&format!("/runs/{run}/nodes/job"));
    browser.until_shown(".log", "\n1000000");
    assert!(browser.text(".log").len() < 200_000);

    browser.type_in("[name=find]", &format!("needle{ENTER}"));
    browser.click(".matches a");
    browser.until_shown("pre.log", "A Needle\n500001");
}

#[test]
fn a_task_is_edited_and_settings_are_changed_and_no_secret_is_shown() {
    let world = World::up();
    world.add_task("Count", &["--description", "To\ntwo."]);
    let browser = Browser::of(&world);
    browser.open("/tasks/T-1");
    browser.click("[data-opens=edit]");
    browser.type_in("#edit [name=criteria]", "It counts.");
    world.baton(&["task", "edit", "T-1", "--priority", "urgent"]).ok();
    browser.click("#edit .primary");
    browser.until_shown(".criteria", "It counts.");
    assert_eq!(world.task("T-1")["priority"], "urgent");
    browser.type_in("[name=text]", "And **soon**.");
    browser.click("[action$=comments] button");
    browser.until_shown(".thread strong", "soon");
    assert_lacks(&browser.text(".thread"), "description");
    world.add_task("Learn the digits", &[]);
    browser.click("[data-opens=link]");
    browser.type_in("#link [name=other]", &format!("T-2{ENTER}"));
    browser.until_shown("#facts", "blocked by T-2");
    browser.click("#facts [name=remove]");
    until("the link to go", || world.task("T-1")["links"] == json!([]));

    world.baton(&["project", "create", "other"]).ok();
    browser.open("/settings/secrets");
    // As another tab would.
    browser.evaluate("return fetch('/project', { method: 'POST', body: new URLSearchParams('project=other') })");
    browser.type_in(".panel [name=name]", "WORD");
    browser.type_in("[name=value]", "rhubarb-and-custard");
    browser.click("[value=set_secret]");
    browser.until_shown("table", "WORD");
    assert_lacks(&browser.evaluate("return document.body.innerHTML").unwrap().to_string(), "rhubarb");
    let sop = world.sop("nodes: { job: { secrets: WORD, run: 'echo ${#WORD}' } }");
    assert_eq!(world.log(&world.succeed(&sop, &[]).id, "job"), "19\n");

    browser.open("/settings/tokens");
    browser.type_in(".panel [name=name]", &format!("nightly{ENTER}"));
    browser.until_shown("[role=status] pre", "baton-token.");
    browser.open("/settings/schedules");
    for (field, text) in [("name", "nightly"), ("sop", "idle"), ("cron", "30 2 29 2 *")] {
        browser.type_in(&format!(".panel [name={field}]"), text);
    }
    world.write(".baton/sops/idle.yaml", "{ name: idle, nodes: { rest: { wait: 1s } } }");
    world.baton(&["apply", "--project", "other"]).ok();
    browser.click("[value=add_schedule]");
    browser.until_shown("table", "idle");
    browser.open("/settings/notifications");
    browser.type_in(".panel [name=name]", "team");
    browser.type_in(".panel [name=address]", &format!("https://hooks.example.test/rhubarb{ENTER}"));
    browser.until_shown("table", "hooks.example.test");
    assert_lacks(&browser.text("main"), "rhubarb");
    browser.click("[value=remove_notifier]");
    browser.confirm();
    browser.until_shown("main", "Nobody is told");
    browser.open("/fleet");
    browser.click("[value=drain]");
    browser.until_shown("#fleet", "drained");
    assert_has(&world.baton(&["fleet", "list"]).ok(), "drain");
}

#[test]
fn a_refused_key_leads_from_the_inbox_to_its_account() {
    let world = World::up();
    let model = Model::start([Step::Refuse(StatusCode::UNAUTHORIZED, "invalid x-api-key"), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop("nodes: { work: { agent: developer, runtime: api } }"), &[]);
    world.until_node(&run, "work", "parked");

    let browser = Browser::of(&world);
    browser.click("#inbox li a");
    browser.until_shown("#fleet", "invalid x-api-key");
    browser.click("[value=resume_account]");
    world.watch(&run);
}

#[test]
fn agent_work_fills_every_page_which_fits_a_phone_and_has_nothing_that_axe_finds_serious() {
    let world = night();
    let (browser, run) = (Browser::of(&world), format!("/runs/{}", world.run_of("T-2")));
    let of_run = [
        ("", "Ship this change?"),
        ("/nodes/accept/decision", "1 new test fails on the base"),
        ("/nodes/implement", "ISO weeks, and a test"),
        ("/nodes/test", "1 passed"),
        ("/nodes/test?tab=artifacts", "All 3 changed lines"),
    ];
    let others = [
        ("/", "Accept ISO weeks"),
        ("/board", "Group the report"),
        ("/tasks/T-2", "53 weeks"),
        ("/runs", "succeeded"),
        ("/designer", "best-of-n"),
        ("/designer/sop/feature", "It has no mistakes"),
        ("/designer/sop/feature/run", "Start the run"),
        ("/designer/role/reviewer", "It has no mistakes"),
        ("/designer/sop/nightly/versions", "latest"),
        ("/fleet", "scripted"),
        ("/insights", "developer"),
        ("/settings/members", "ada"),
        ("/settings/tokens", "a browser"),
        ("/settings/repositories", "baton repo add"),
        ("/settings/secrets", "DEPLOY_TOKEN"),
        ("/settings/schedules", "nightly"),
        ("/settings/notifications", "Nobody is told"),
        ("/settings/audit", "secret set"),
    ];
    let pages = of_run.map(|(page, words)| (format!("{run}{page}"), words));
    let mut faults = Vec::new();
    for (number, (path, words)) in
        pages.into_iter().chain(others.map(|(path, words)| (path.to_owned(), words))).enumerate()
    {
        browser.open(&path);
        browser.until_shown("main", words);
        if path.ends_with("sop/feature") {
            browser.click("#node-design");
            browser.until_shown("#inspector", "Prompt");
        }
        for (width, scheme) in [(1440, "light"), (1440, "dark"), (390, "light")] {
            browser.emulate(width, scheme);
            let is_too_wide = browser.evaluate("return document.documentElement.scrollWidth > innerWidth");
            let found = (browser.barriers(), is_too_wide);
            faults.extend(
                (found != (json!([]), Some(json!(false)))).then(|| format!("{path} {width} {scheme}: {found:?}")),
            );
            browser.keep_picture(&format!("{number:02}-{width}-{scheme}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

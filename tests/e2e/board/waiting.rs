//! The inbox, and the report.

use serde_json::Value;

use crate::harness::{World, assert_has};

#[test]
fn the_inbox_has_what_waits_for_me_by_what_it_unblocks() {
    let admin = World::up();
    let ada = admin.colleague("ada", &[]);
    let alone = admin.start_card("Alone", &["--priority", "urgent"]);
    let first = admin.start_card("First", &[]);
    let second = admin.start_card("Second", &["--blocked-by", &first]);
    admin.start_card("Third", &["--blocked-by", &second]);
    let hers = admin.start_card("Hers", &["--owner", "ada"]);
    let run = admin.start(&admin.sop("nodes: { accept: { approval: Fine?, approvers: ada } }"), &[]);
    [alone, first, hers].iter().for_each(|key| admin.until_column(key, "Acceptance"));

    let inbox = |person: &World| {
        let item = |item: &Value| format!("{} {}", item["title"].as_str().unwrap(), item["unblocks"]);
        person.json(&["inbox"]).as_array().unwrap().iter().map(item).collect::<Vec<_>>()
    };
    assert_eq!(inbox(&admin), ["First 2", "Alone 0"]);
    assert_eq!(inbox(&ada), ["Hers 0", "test 0"]);
    assert_has(&ada.baton(&["inbox"]).ok(), &format!("baton approve {run} accept"));
}

#[test]
fn a_spreadsheet_takes_no_name_in_the_report_for_a_formula() {
    let world = World::up();
    for name in ["=1+1;@SUM(A1)", "2026-01", "plain, \"quoted\""] {
        let sop = world.write("named.yaml", format!("{{ name: {name:?}, nodes: {{ job: {{ run: 'true' }} }} }}"));
        world.until_column(&world.add_task("It", &["--sop", &sop, "--start"]), "Done");
    }
    let report = world.baton(&["report", "--csv"]).ok();
    assert!(report.starts_with("by,name,tasks,lead_time_seconds,send_back_rate,first_passes,usd\n"));
    for row in ["sop,'=1+1;'@SUM(A1),1,", "sop,'2026-01,1,", "sop,\"plain, \"\"quoted\"\"\",1,"] {
        assert_has(&report, row);
    }
}

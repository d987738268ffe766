//! The live board, in a terminal.

use super::CARD;
use crate::harness::{Terminal, World, assert_has};

const LONG: &str =
    "Export every report as CSV and keep the order of its columns when the user has moved them about by hand";
const CJK: &str = "週番号をISO形式で表示して、年末年始の週が正しく数えられるようにする。日本語の長いタイトルです";

#[test]
fn wide_and_long_titles_stay_inside_their_columns() {
    let world = World::up();
    for title in [LONG, CJK, "\u{1b}[2Jescape"] {
        world.add_task(title, &["--sop", &world.sop(CARD)]);
    }
    for (width, columns) in [(80, 4), (200, 6)] {
        let mut terminal = Terminal::of_width(width, &world, &["board"]);
        let screen = terminal.until_drawn("q quit");
        let borders =
            |row| (0..width).filter(|&cell| screen.cell(row, cell).unwrap().contents() == "│").collect::<Vec<_>>();
        assert_eq!(borders(2).len(), 2 * columns);
        assert!((3..30).all(|row| borders(row) == borders(2)), "{}", screen.contents());
        for part in ["週番号をISO", "Export every", "…", "[2Jescape", "Done 0"] {
            assert_has(&screen.contents(), part);
        }
        terminal.type_in("q");
        assert_eq!(terminal.exit_code(), Some(0));
    }
}

#[test]
fn a_stop_is_shown_below_the_columns() {
    let world = World::up();
    world.add_task("It", &["--sop", &world.sop(CARD)]);
    world.baton(&["stop", "--reason", "A bad prompt"]).ok();
    let terminal = Terminal::of_width(200, &world, &["board"]);
    assert_has(&terminal.until_drawn("q quit").contents(), "(A bad prompt): `baton stop --project default --undo`");
}

#[test]
fn a_card_is_started_rejected_moved_back_and_approved_from_the_board() {
    let world = World::up();
    let repo = world.repo(&[]);
    let key = world.add_task("It", &["--sop", &world.sop(CARD), "--repo", &repo.path, "--criterion", "It is loud."]);
    let mut terminal = Terminal::of_width(200, &world, &["board"]);
    let mut press = |keys: &str, text: &str| {
        terminal.type_in(keys);
        terminal.until_drawn(text).contents()
    };
    press("", "Backlog 1");
    press(">", "Acceptance 1");
    press(">", "`accept` has no verdict");
    let page = press("\r", "+T-1");
    for part in ["[no verdict] It is loud.", "Cost: $0.00", "`accept` asks: Accept?"] {
        assert_has(&page, part);
    }
    press("rもっと大きく\r", "Rejected `accept`");
    world.until_column(&key, "Acceptance");
    press("", "Acceptance 1");
    press("<Look again.\r", "T-1 is in Review");
    world.until_column(&key, "Acceptance");
    press("a", "rejected by admin: もっと大きく");
    press("a", "Done 1");
    assert_eq!(world.moves_of(&key)[3..], ["Doing", "Review", "Acceptance", "Review", "Acceptance", "Done"]);
}

//! No window size and no run of keys crashes it.

use super::{Driver, Folders, fixtures};
use crate::tui::input::Input;
use crate::tui::keys::{Action, Key, Scope};

fn sweep(screen: &mut Driver) {
    let wide =
        [59, 60, 61, 99, 100, 150, 170].into_iter().flat_map(|columns| [0, 1, 2, 3, 5, 14].map(|rows| (columns, rows)));
    for (columns, rows) in (0..=22).flat_map(|columns| (0..=15).map(move |rows| (columns, rows))).chain(wide) {
        screen.terminal.backend_mut().resize(columns, rows);
        screen.draw();
    }
    screen.resize(80, 20);
}

#[test]
fn the_chat_and_its_panels_fit_every_small_window() {
    let folders = Folders::new();
    sweep(&mut folders.open(None));
    let mut screen = folders.open(Some(fixtures::assorted(&folders.store())));
    sweep(
        screen
            .press("Ctrl+O PageUp")
            .paste("語 👩‍💻 a long draft that wraps\nover lines\t語語語語語語語語語語語語語語語語"),
    );
    sweep(screen.press("Ctrl+C").enter("/nonsense").press("Ctrl+U").type_ahead("/"));
    sweep(screen.enter("help").shows("Commands"));
    sweep(screen.enter("/model").shows("Model"));
    sweep(screen.press("Esc").enter("/newtab").shows("[2 "));
}

#[test]
fn the_tree_fits_every_small_window() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    for (keys, sign) in
        [("Ctrl+T [ [", "Tree"), ("c", "Compare"), ("Esc d", "Delete"), ("n l 語", "Label"), ("Esc / i", "match")]
    {
        sweep(screen.press(keys).shows(sign));
    }
}

#[test]
fn the_picker_and_search_fit_every_small_window() {
    let folders = Folders::new();
    fixtures::library(&folders.store());
    let mut screen = folders.open(None);
    let steps = [
        ("Ctrl+S e", "Sessions"),
        ("Ctrl+D", "again"),
        ("Esc Ctrl+R", "Name"),
        ("Esc Esc Ctrl+R n o t e s", "修复"),
        ("Enter", "read-only"),
    ];
    for (keys, sign) in steps {
        sweep(screen.press(keys).shows(sign));
    }
}

#[test]
fn random_keys_leave_a_sound_store() {
    let bindings = Scope::ALL.into_iter().flat_map(Scope::bindings);
    let keys: Vec<&str> = bindings
        .filter(|binding| ![Action::Quit, Action::Cancel].contains(&binding.action))
        .map(|binding| binding.keys[0])
        .collect();
    let lines = [
        "/undo\n",
        "/redo\n",
        "/replay\n",
        "/restore\n",
        "/clear\n",
        "/compact\n",
        "/new\n",
        "/newtab\n",
        "/closetab\n",
        "語 delay\n",
    ];
    for seed in 0..6 {
        let (folders, mut random) = (Folders::new(), fastrand::Rng::with_seed(seed));
        fixtures::assorted(&folders.store());
        let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
        for _ in 0..600 {
            match random.u8(..40) {
                0 => _ = screen.resize(random.u16(..130), random.u16(..30)),
                1 => screen.app.input(Input::Wheel(random.isize(-40..40))),
                2 | 3 => _ = screen.press("Esc Esc Ctrl+E Ctrl+U").type_ahead(lines[random.usize(..lines.len())]),
                4 => _ = screen.press("Ctrl+T"),
                5..15 => _ = screen.settle(),
                _ => screen.app.input(Input::Key(Key::named(keys[random.usize(..keys.len())]))),
            }
        }
        screen.quit();
        assert_eq!(folders.store().check().unwrap(), [], "seed {seed}");
    }
}

//! Converting a store of Shuvarie 0.5, whose rows are all still in its log.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use shuvarie::formats::{self, Adopted};
use shuvarie::{Error, Store};

use crate::helpers::*;

pub const MAIN: &str = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa";

pub fn old_store(changes: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let connection = Connection::open(folder.path().join("data.db")).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(&(include_str!("store-0.5.sql").to_owned() + changes)).unwrap();
    drop(connection);
    fs::rename(folder.path().join("data.db-shm"), folder.path().join("data.db-tshm")).unwrap();
    folder
}

pub fn old_files(folder: &Path) -> [Vec<u8>; 3] {
    ["data.db", "data.db-wal", "data.db-tshm"].map(|name| fs::read(folder.join(name)).unwrap())
}

fn adopt(folder: impl AsRef<Path>) -> Adopted {
    formats::adopt(folder, |_| None, |_, _| {}).unwrap().unwrap()
}

pub fn assert_adopted(folder: &Path) {
    let store = Store::open(folder).unwrap();
    let expected = ["prompt: Feed the cat <text/plain 3>", "reply: Looking. [list_dir ok: tins] Fed."];
    assert_eq!(path(&store.view(MAIN.parse().unwrap()).unwrap()), expected);
    assert_eq!((store.sessions().unwrap().len(), store.search("tuna", 5).unwrap().len()), (1, 1));
    assert_eq!((spent(&store).1.input, store.check().unwrap()), (30, vec![]));
    assert!(!folder.join("adopting").exists() && folder.join(".gitignore").exists());
}

#[test]
fn adopting_converts_every_session_and_keeps_the_old_files_as_they_were() {
    let folder = old_store("");
    let before = old_files(folder.path());
    assert!(matches!(Store::open(&folder), Err(Error::NeedsAdoption(_))));
    let adopted = adopt(&folder);
    assert_eq!(
        adopted.sessions.iter().map(|it| (it.added, it.is_worker())).collect::<Vec<_>>(),
        [(3, false), (1, true)]
    );
    assert_eq!((adopted.orphaned_messages, old_files(&adopted.kept)), (1, before));
    assert_adopted(folder.path());
    assert!(formats::adopt(&folder, |_| None, |_, _| {}).unwrap().is_none());
    assert!(formats::adopt(folder.path().join("absent"), |_| None, |_, _| {}).unwrap().is_none());
}

#[test]
fn a_worker_joins_the_workspace_of_its_parent() {
    let folder = old_store("");
    let workspace_of = |id: shuvarie::SessionId| (id.to_string() == MAIN).then(|| "/cats".into());
    let adopted = formats::adopt(&folder, workspace_of, |_, _| {}).unwrap().unwrap();
    let store = Store::open(&folder).unwrap();
    assert!(
        adopted
            .sessions
            .iter()
            .all(|it| store.view(it.session).unwrap().info().unwrap().workspace == Some("/cats".into()))
    );
}

#[test]
fn an_older_store_with_bad_rows_gives_the_rest() {
    let folder = old_store(
        "DROP TABLE message_attachments; DROP TABLE attachment_blobs; ALTER TABLE messages DROP COLUMN model_code;
         UPDATE messages SET role = 'robot' WHERE id = 3; UPDATE sessions SET leaf_id = 77 WHERE session_type = 'main';",
    );
    let adopted = adopt(&folder);
    assert_eq!((adopted.sessions[0].added, adopted.sessions[0].warnings.len()), (2, 2), "{adopted:?}");
}

#[test]
fn a_failed_adoption_leaves_the_store_as_it_was() {
    let folder = old_store("DROP TABLE tool_calls;");
    let before = old_files(folder.path());
    assert!(formats::adopt(&folder, |_| None, |_, _| {}).is_err());
    assert_eq!((old_files(folder.path()), folder.path().read_dir().unwrap().count()), (before, 3));
}

#[test]
fn a_store_that_is_still_being_written_is_not_adopted() {
    let folder = old_store("");
    let write = |_, _| {
        let mut log = fs::File::options().append(true).open(folder.path().join("data.db-wal")).unwrap();
        std::io::Write::write_all(&mut log, b"more").unwrap();
    };
    let refusal = formats::adopt(&folder, |_| None, write).unwrap_err();
    assert!(refusal.to_string().contains("quit Shuvarie 0.5"));
    assert!(matches!(Store::open(&folder), Err(Error::NeedsAdoption(_))));
}

#[test]
fn an_adoption_interrupted_after_any_step_is_refused_as_before_and_can_be_run_again() {
    let note = "__toasty_migrations\nAn adoption was interrupted. Run `shuvarie adopt` to finish it. The old files are in shuvarie-0.5";
    for steps_done in 1..=7 {
        let folder = old_store("");
        let (before, at) = (old_files(folder.path()), |name: &str| folder.path().join(name));
        let link = |name: &str| fs::hard_link(at(name), at("shuvarie-0.5").join(name));
        let steps: [&dyn Fn() -> std::io::Result<()>; 7] = [
            &|| fs::create_dir(at("adopting")).and_then(|()| fs::write(at("adopting/data.db"), "half")),
            &|| fs::create_dir(at("shuvarie-0.5")),
            &|| link("data.db"),
            &|| link("data.db-wal").and_then(|()| link("data.db-tshm")),
            &|| fs::write(at("note"), note).and_then(|()| fs::rename(at("note"), at("data.db"))),
            &|| fs::remove_file(at("data.db-wal")),
            &|| fs::remove_file(at("data.db-tshm")),
        ];
        steps[..steps_done].iter().for_each(|step| step().unwrap());
        assert!(matches!(Store::open(&folder), Err(Error::NeedsAdoption(_))), "after {steps_done}");
        assert_eq!(adopt(&folder).kept, at("shuvarie-0.5"), "after {steps_done}");
        assert_eq!(old_files(&at("shuvarie-0.5")), before);
        assert_adopted(folder.path());
    }
}

#[test]
fn a_link_in_the_place_of_the_kept_folder_is_not_followed() {
    let folder = old_store("");
    let before = old_files(folder.path());
    std::os::unix::fs::symlink(".", folder.path().join("shuvarie-0.5")).unwrap();
    assert_eq!(old_files(&adopt(&folder).kept), before);
}

#[test]
fn files_kept_by_an_earlier_adoption_are_not_replaced() {
    let folder = old_store("");
    fs::create_dir(folder.path().join("shuvarie-0.5")).unwrap();
    fs::write(folder.path().join("shuvarie-0.5/data.db"), "earlier").unwrap();
    assert!(adopt(&folder).kept.ends_with("shuvarie-0.5-2"));
    assert_eq!(fs::read(folder.path().join("shuvarie-0.5/data.db")).unwrap(), b"earlier");
}

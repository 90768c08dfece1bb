//! `misread/` has the snapshots of what release 0.6.0 made of the files in `more/`. Importing those again puts them right.

use shuvarie::formats::ImportOptions;
use shuvarie::{Prompt, Store};

use crate::helpers::*;
use crate::more_readers::more;

fn picture(store: &Store) -> Vec<String> {
    let mut lines = vec![format!("{:?}", spent(store))];
    for info in store.sessions().unwrap() {
        let view = store.view(info.id).unwrap();
        lines.push(format!("{} {:?} {:?} {:?}", info.source, path(&view), context(&view), off_path(&view)));
    }
    lines
}

fn as_misread(name: &str) -> Store {
    let store = store();
    import_path(&store, &more("../misread").join(name), &ImportOptions::default());
    store
}

#[test]
fn importing_again_gives_what_a_first_import_does() {
    for name in ["qwen.jsonl", "cline.json", "goose.jsonl", "codex", "pi.jsonl", "claude"] {
        let [fresh, mended] = [store(), as_misread(name)];
        import_path(&fresh, &more(name), &ImportOptions::default());
        assert_ne!(picture(&mended), picture(&fresh), "{name}");
        import_path(&mended, &more(name), &ImportOptions::default());
        assert_eq!(picture(&mended), picture(&fresh), "{name}");
        assert!(mended.sessions().unwrap()[0].title.to_lowercase().contains("build"), "{name}");
        assert!(import_path(&mended, &more(name), &ImportOptions::default()).iter().all(|it| it.added == 0), "{name}");
        assert_eq!(mended.check().unwrap(), []);
    }
}

#[test]
fn what_the_user_added_to_a_misread_session_stays() {
    for name in ["qwen.jsonl", "cline.json", "claude"] {
        let store = as_misread(name);
        let id = store.sessions().unwrap()[0].id;
        store.resume(id).unwrap().append(Prompt::new("My own")).unwrap();
        import_path(&store, &more(name), &ImportOptions::default());
        assert!(!store.view(id).unwrap().info().unwrap().trashed);
        assert_eq!(path(&store.view(id).unwrap()).pop().unwrap(), "prompt: My own", "{name}");
    }
}

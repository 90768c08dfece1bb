//! The outline near the leaf.

use std::collections::HashMap;

use shuvarie::{OutlineEntry, Prompt, Store};

#[test]
fn it_is_a_connected_part_of_the_whole_that_holds_the_leaf() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let mut nodes = Vec::new();
    let kin = |outline: &[OutlineEntry]| -> HashMap<_, _> {
        outline.iter().map(|entry| (entry.id, (entry.parent.map(|parent| outline[parent].id), entry.active))).collect()
    };
    for _ in 0..200 {
        nodes.push(session.append(Prompt::new("Go on")).unwrap());
        if random.u8(..4) == 0 {
            session.set_leaf(random.choice(&nodes).copied()).unwrap();
        }
        let whole = kin(&session.outline().unwrap());
        let near = session.outline_near_leaf(10).unwrap();
        assert!(near.len() <= 21 && near[0].active);
        assert_eq!(near.iter().rfind(|entry| entry.active).map(|entry| entry.id), session.leaf().unwrap());
        assert!(kin(&near).iter().all(|(node, place)| *node == near[0].id || whole[node] == *place));
    }
}

//! Random operations on a real store and on the [`Model`], compared after each one.
//!
//! `SHUVARIE_SEEDS=1000 cargo test --test engine property` runs more seeds.

mod compare;
mod invent;

use fastrand::Rng;
use shuvarie::{
    Content, Error, GcOptions, NodeId, Purpose, Reply, ReplyState, Session, Spend, Store, Summary, Timestamp,
};

use crate::model::Model;
use crate::scratch::{Scratch, assert_sound, path_of};

const STEPS: usize = 200;

#[test]
fn the_store_behaves_like_the_model() {
    let seeds = std::env::var("SHUVARIE_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let scratch = Scratch::new();
        let session = open(&scratch).create_session().unwrap();
        let mut run = Run { session, scratch, model: Model::default(), rng: Rng::with_seed(seed) };
        for step in 0..STEPS {
            // Shown only if the test fails, when the last line says where.
            println!("seed {seed}, step {step}");
            run = run.step();
            compare::path_and_totals(&run.session, &run.model);
            if step % 10 == 9 {
                let reader = open(&run.scratch).view(run.session.id()).unwrap();
                compare::everything(&reader, &run.model, &mut run.rng);
            }
        }
        assert_sound(run.session.store());
    }
}

/// With the clock stopped, nothing can depend on it.
fn open(scratch: &Scratch) -> Store {
    scratch.open().with_clock(|| Timestamp::UNIX_EPOCH)
}

struct Run {
    session: Session,
    scratch: Scratch,
    model: Model,
    rng: Rng,
}

impl Run {
    fn step(mut self) -> Self {
        if self.model.open_reply().is_some() && self.rng.u8(..10) < 7 {
            self.go_on_streaming();
            return self;
        }
        match self.rng.u8(..100) {
            0..90 => self.change_tree(),
            90..93 => self.annotate(),
            93..95 => self.fork_into_new_session(),
            _ => return self.change_holder(),
        }
        self
    }

    /// Any node there has ever been, so that those in the trash are asked for too.
    fn any_node(&mut self) -> Option<NodeId> {
        let ids = self.model.every_id();
        let among = if self.rng.bool() { ids.len().saturating_sub(8) } else { 0 };
        self.rng.choice(&ids[among..]).copied()
    }

    fn go_on_streaming(&mut self) {
        let reply = self.model.open_reply().unwrap();
        let state = match self.rng.u8(..10) {
            0 => ReplyState::Cut,
            1 | 2 => ReplyState::Complete,
            _ => {
                let deltas: Vec<_> = (0..self.rng.usize(..5)).map(|_| invent::delta(&mut self.rng)).collect();
                self.session.stream(&deltas).unwrap();
                return deltas.into_iter().for_each(|delta| reply.apply(delta));
            }
        };
        reply.duration_ms = Some(0);
        reply.cut_reason = (state == ReplyState::Cut).then(|| "interrupted".to_owned());
        self.model.seal(state);
        let node =
            if state == ReplyState::Cut { self.session.cut_reply("interrupted") } else { self.session.finish_reply() };
        let node = node.unwrap();
        assert_eq!(node.content, self.model.entry(node.id).content);
    }

    /// A change ends an open reply. One that is refused changes nothing, not even that.
    fn change_tree(&mut self) {
        let before = self.model.clone();
        self.model.seal(ReplyState::Cut);
        let done = match (self.rng.u8(..100), self.any_node()) {
            (0..55, node) | (_, node @ None) => self.append(node),
            (55..80, _) => self.step_through_history(),
            (_, Some(node)) => self.act_on(node),
        };
        if !done {
            self.model = before;
        }
    }

    fn append(&mut self, node: Option<NodeId>) -> bool {
        let Self { session, model, rng, .. } = self;
        let content: Content = match rng.u8(..20) {
            0..7 => invent::prompt(rng).into(),
            7..11 => invent::reply(rng).into(),
            11..13 => invent::note(rng).into(),
            13..15 => Summary::new(invent::text(rng), node.filter(|_| rng.u8(..4) > 0)).into(),
            _ => {
                let mut reply = Reply::default();
                reply.model = Some("streamer".to_owned());
                let id = session.open_reply(reply.clone()).unwrap();
                reply.state = ReplyState::Open;
                model.append(id, reply.into());
                return true;
            }
        };
        let appended = session.append(content.clone());
        match &content {
            Content::Summary(summary) if summary.kept.is_some_and(|kept| !model.path().contains(&kept)) => {
                assert!(matches!(appended, Err(Error::Invalid(_) | Error::UnknownNode(_))), "{appended:?}");
                return false;
            }
            Content::Prompt(_) => model.forget_redo(),
            Content::Reply(reply) => model.ledger.extend(reply.usage),
            _ => {}
        }
        model.append(appended.unwrap(), content);
        true
    }

    fn step_through_history(&mut self) -> bool {
        let Self { session, model, rng, .. } = self;
        match (rng.u8(..10), model.last_prompt()) {
            (0..3, Some(prompt)) => {
                assert_eq!(session.undo().unwrap().id, prompt);
                model.jump(model.fork_point(prompt));
            }
            (3, Some(prompt)) => {
                model.jump(model.fork_point(prompt));
                model.append(session.replay().unwrap(), model.entry(prompt).content.clone());
            }
            (0..=3, None) => {
                assert!(matches!((session.undo(), session.replay()), (Err(Error::NoPrompt), Err(Error::NoPrompt))));
                return false;
            }
            (4..8, _) if model.redo() => session.redo().unwrap(),
            (4..8, _) => {
                assert!(matches!(session.redo(), Err(Error::NothingToRedo)));
                return false;
            }
            _ => {
                let Some(nodes) = model.restore() else {
                    assert!(matches!(session.restore(), Err(Error::NothingToRestore)));
                    return false;
                };
                let restored = session.restore().unwrap();
                assert_eq!((restored.node, restored.nodes), (Some(nodes[0]), nodes.len() as u64));
            }
        }
        true
    }

    fn act_on(&mut self, node: NodeId) -> bool {
        let Self { session, model, rng, .. } = self;
        if !model.is_visible(node) {
            assert!(matches!(session.fork(node), Err(Error::UnknownNode(_))));
            assert!(matches!(session.delete_node(node), Err(Error::UnknownNode(_))));
            return false;
        }
        match rng.u8(..10) {
            0..3 => {
                model.jump(model.fork_point(node));
                assert_eq!(session.fork(node).unwrap(), model.leaf);
            }
            3 => {
                let summary = Summary::new(invent::text(rng), None);
                model.jump(model.fork_point(node));
                let mut edit = shuvarie::Edit::new();
                edit.fork(node);
                let id = edit.append(summary.clone());
                session.edit(edit).unwrap();
                model.append(id, summary.into());
            }
            4..7 => {
                let leaf = Some(node).filter(|_| rng.u8(..10) > 0);
                session.set_leaf(leaf).unwrap();
                model.jump(leaf);
            }
            _ => assert_eq!(session.delete_node(node).unwrap().nodes, model.delete(node) as u64),
        }
        true
    }

    /// Neither of these ends an open reply.
    fn annotate(&mut self) {
        if let Some(node) = self.any_node().filter(|node| self.model.is_visible(*node)) {
            let label = self.rng.bool().then(|| format!("mark {}", self.rng.u16(..)));
            self.session.set_label(node, label.as_deref()).unwrap();
            self.model.entry_mut(node).label = label;
        }
        let usage = invent::usage(&mut self.rng);
        self.session.record(Spend::new(Purpose::Summary, usage)).unwrap();
        self.model.ledger.push(usage);
    }

    fn fork_into_new_session(&mut self) {
        let node = self.any_node().filter(|node| self.model.is_visible(*node) && self.rng.bool());
        let mut sealed = self.model.clone();
        sealed.seal(ReplyState::Cut);
        let path = sealed.path_to(node.map_or(sealed.leaf, |node| sealed.fork_point(node)));
        let mut copy = self.session.fork_session(node).unwrap();
        compare::nodes(&path_of(&copy), &path, &sealed);
        assert_eq!(copy.spending().unwrap(), []);
        copy.delete().unwrap();
        self.model.copied_nodes += path.len();
    }

    fn change_holder(mut self) -> Self {
        let id = self.session.id();
        self.model.seal(ReplyState::Cut);
        let store = open(&self.scratch);
        self.session = match self.rng.u8(..4) {
            0 => {
                let image = self.scratch.crash_image();
                let store = open(&image);
                compare::nodes(&path_of(&store.view(id).unwrap()), &self.model.path(), &self.model);
                return Self { session: store.resume(id).unwrap(), scratch: image, ..self };
            }
            1 => {
                let taker = store.take_over(id).unwrap();
                assert!(matches!(self.session.append(Reply::from_text("late")), Err(Error::TakenOver(_))));
                taker
            }
            2 => {
                assert_eq!(self.session.delete().unwrap().nodes, self.model.visible().len() as u64);
                assert!(matches!(store.resume(id), Err(Error::Trashed(_))));
                store.restore_session(id).unwrap();
                store.resume(id).unwrap()
            }
            _ => {
                drop(self.session);
                assert_eq!(store.gc(&GcOptions::default()).unwrap().erased_nodes, self.model.gc() as u64);
                store.resume(id).unwrap()
            }
        };
        self
    }
}

//! Looks for an order of the requests in which the model gives the replies and events that the product gave.
//!
//! The ports show when each transaction ended, on which instance and at what time, but not which requests were in it.
//! So at each one the judge tries every order of that instance's open requests, and keeps each story that fits the
//! commit's events. A request with no reply may or may not have taken effect, so several stories can be alive at once.
//! The run fails when none is left.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    mem::{Discriminant, discriminant},
    rc::Rc,
};

use serde_json::{Value, json};

use crate::{
    history::{Delivery, History, Moment, Step},
    message::{ANSWER, Reply},
    model::{Model, Turn},
    pattern::Names,
};

/// Past this a run would take too long to judge.
const MAX_STORIES: usize = 10_000;

#[derive(Clone, PartialEq)]
enum Stage {
    /// Its reply has yet to be accounted for.
    Open,
    /// It has no definite reply, or one that needs no effect. It may still take effect.
    Excused,
    /// It has taken effect, and its reply is a later reading of this resource.
    Watching(Rc<Reply>),
    Done,
}

#[derive(Clone, PartialEq)]
struct Story {
    /// The deliveries in flight.
    stages: BTreeMap<usize, Stage>,
    /// How many of the present commit's events it has accounted for.
    events_told: usize,
    model: Rc<Model>,
    names: Names,
}

/// One instance's look at the database.
struct Scene<'a> {
    instance: usize,
    now_ms: i64,
    wrote: bool,
    events: Vec<&'a Value>,
    feed: &'a [Value],
}

struct Judge<'a> {
    history: &'a History,
    /// What the model last made of each delivery, to explain a failure.
    expected: BTreeMap<usize, (Reply, Vec<Value>, Option<String>)>,
}

/// Returns whether it followed the history to its end.
pub fn judge(history: &History, model: Model) -> Result<bool, String> {
    let mut judge = Judge { history, expected: BTreeMap::new() };
    let mut stories =
        vec![Story { stages: BTreeMap::new(), events_told: 0, model: Rc::new(model), names: Names::default() }];
    let mut feed = &history.feed[..0];
    for Moment { elapsed_ms, now_ms, step } in &history.moments {
        let (now_ms, at) = (*now_ms, |problem| format!("at {:.3}: {problem}", *elapsed_ms as f64 / 1_000.0));
        match step {
            Step::Arrive(number) => {
                let request = &history.deliveries[*number].request;
                stories.retain(|story| story.model.can_receive(request));
                if stories.is_empty() {
                    return Err(at(format!("a worker asked what nobody was waiting to know: #{number} {request}")));
                }
                let stage = if definite(&history.deliveries[*number]).is_some() { Stage::Open } else { Stage::Excused };
                stories.iter_mut().for_each(|story| drop(story.stages.insert(*number, stage.clone())));
            }
            Step::Transaction { instance, wrote, events } => {
                feed = &history.feed[..events.end];
                let events = history.feed[events.clone()].iter().collect();
                let scene = Scene { instance: *instance, now_ms, wrote: *wrote, events, feed };
                stories = judge.transaction(stories, scene).map_err(at)?;
            }
            Step::Leave(number) => {
                let instance = history.deliveries[*number].instance;
                let scene = Scene { instance, now_ms, wrote: false, events: Vec::new(), feed };
                stories = judge.leave(stories, *number, &scene).map_err(at)?;
            }
            Step::Note(_) => {}
        }
        if stories.len() > MAX_STORIES {
            return Ok(false);
        }
    }
    let now_ms = history.moments.last().map_or(0, |moment| moment.now_ms);
    let unfinished: Option<Vec<_>> = stories.iter().map(|story| story.model.unfinished(now_ms)).collect();
    unfinished.map_or(Ok(true), |work| Err(format!("after the faults stopped, {}", work[0])))
}

fn definite(delivery: &Delivery) -> Option<&Reply> {
    delivery.reply.as_deref().filter(|reply| reply.is_definite())
}

/// A set that keeps its order. Most stories differ in their stages, and comparing each with all others is too slow.
#[derive(Default)]
struct Stories {
    all: Vec<Story>,
    by_stages: HashMap<Vec<Discriminant<Stage>>, Vec<usize>>,
}

impl Stories {
    fn add(&mut self, story: Story) {
        let alike = self.by_stages.entry(story.stages.values().map(discriminant).collect()).or_default();
        if alike.iter().all(|place| self.all[*place] != story) {
            alike.push(self.all.len());
            self.all.push(story);
        }
    }
}

/// The story after the clock has brought about this event, if it can have.
fn pass_time(story: &Story, event: &Value, now_ms: i64, feed: &[Value]) -> Option<Story> {
    let (mut after, mut turn) = (story.clone(), Turn::new(now_ms, &story.names, feed));
    Rc::make_mut(&mut after.model).pass_time(event, &mut turn);
    after.names.fit(&turn.events.pop()?, event).then_some(after)
}

impl Judge<'_> {
    fn transaction(&mut self, mut stories: Vec<Story>, mut scene: Scene) -> Result<Vec<Story>, String> {
        // A commit has one time, so what the clock brought about may as well come first.
        for event in scene.events.extract_if(.., |event| Model::is_by_the_clock(event)) {
            stories = stories.iter().filter_map(|story| pass_time(story, event, scene.now_ms, scene.feed)).collect();
            if stories.is_empty() {
                return Err(format!("the time had not come for this event, or it had come before: {event}"));
            }
        }
        let is_here = |number: &usize| self.history.deliveries[*number].instance == scene.instance;
        let suspects: Vec<_> = stories[0].stages.keys().copied().filter(is_here).collect();
        if suspects.is_empty() && scene.events.is_empty() {
            return Ok(stories);
        }
        let stories = self.explore(stories, &scene);
        if stories.is_empty() {
            let instance = &self.history.instances[scene.instance];
            let mut problem = format!("nothing that {instance} had the right to do accounts for its commit's events");
            suspects.iter().for_each(|number| problem += &self.explain(*number));
            return Err(problem);
        }
        Ok(stories)
    }

    fn leave(&mut self, mut stories: Vec<Story>, number: usize, scene: &Scene) -> Result<Vec<Story>, String> {
        let is_settled = |story: &Story| matches!(story.stages[&number], Stage::Excused | Stage::Done);
        // A malformed request is refused with no transaction.
        if !stories.iter().any(is_settled) {
            let earlier = self.expected.remove(&number);
            stories = self.explore(stories, scene);
            self.expected.extend(earlier.map(|earlier| (number, earlier)));
        }
        let mut left = Stories::default();
        for mut story in stories.into_iter().filter(is_settled) {
            story.stages.remove(&number);
            left.add(story);
        }
        if left.all.is_empty() {
            return Err(format!("no order of the requests accounts for this reply{}", self.explain(number)));
        }
        self.expected.remove(&number);
        let mut left = left.all;
        // A story that still waits for an answer that will never come again must fail in the end. Dropping it now
        // keeps each answer that leaves no event from doubling the stories.
        let (request, later) = (&self.history.deliveries[number].request, &self.history.deliveries[number + 1..]);
        let is_last = request.method == ANSWER && later.iter().all(|later| later.request.body != request.body);
        if is_last && left.iter().any(|story| !story.model.can_receive(request)) {
            left.retain(|story| !story.model.can_receive(request));
        }
        Ok(left)
    }

    /// Every way in which the stories can go on through this scene.
    fn explore(&mut self, start: Vec<Story>, scene: &Scene) -> Vec<Story> {
        let (mut stories, mut ended, mut next) = (Stories::default(), Stories::default(), 0);
        start.into_iter().for_each(|story| stories.add(story));
        while next < stories.all.len() && stories.all.len() <= 10 * MAX_STORIES {
            let mut story = stories.all[next].clone();
            next += 1;
            if let Some(event) = scene.events.get(story.events_told).filter(|it| Model::may_be_by_the_clock(it))
                && let Some(after) = pass_time(&story, event, scene.now_ms, scene.feed)
            {
                stories.add(Story { events_told: story.events_told + 1, ..after });
            }
            let here = story.stages.keys().filter(|it| self.history.deliveries[**it].instance == scene.instance);
            let sequels: Vec<_> = here.filter_map(|it| Some((*it, self.sequel(&story, *it, scene)?))).collect();
            // Accounting for a reply at no cost rules nothing out, so it needs no story of its own.
            let (free, forks): (Vec<_>, Vec<_>) = sequels.into_iter().partition(|(number, sequel)| {
                let same = Rc::ptr_eq(&sequel.model, &story.model) && sequel.names == story.names;
                same && sequel.events_told == story.events_told && !matches!(sequel.stages[number], Stage::Watching(_))
            });
            let free: Vec<_> = free.iter().map(|(number, sequel)| (*number, sequel.stages[number].clone())).collect();
            for (_, mut fork) in forks {
                fork.stages.extend(free.clone());
                stories.add(fork);
            }
            if story.events_told == scene.events.len() {
                story.stages.extend(free);
                ended.add(Story { events_told: 0, ..story });
            }
        }
        ended.all
    }

    /// The story with this delivery decided next, if that fits what was seen.
    fn sequel(&mut self, story: &Story, number: usize, scene: &Scene) -> Option<Story> {
        let delivery = &self.history.deliveries[number];
        let (request, actual, stage) = (&delivery.request, definite(delivery), &story.stages[&number]);
        let (mut turn, mut model) = (Turn::new(scene.now_ms, &story.names, scene.feed), story.model.clone());
        let reply = match stage {
            Stage::Done => return None,
            Stage::Excused if !scene.wrote || request.method == "GET" => return None,
            Stage::Watching(accepted) => model.as_it_stands(accepted, &turn),
            _ if request.method == "GET" => model.read(request, &turn),
            _ => Rc::make_mut(&mut model).write(request, &mut turn),
        };
        let Turn { events, objection, .. } = turn;
        let changed = model != story.model;
        let (mut names, untold) = (story.names.clone(), &scene.events[story.events_told..]);
        let watches = !matches!(stage, Stage::Watching(_))
            && reply.status == 202
            && (reply.replayed || request.wait_seconds.is_some());
        let fits = objection.is_none()
            && (scene.wrote || !changed)
            && events.len() <= untold.len()
            && events.iter().zip(untold).all(|(expected, event)| names.fit(expected, event))
            && actual.filter(|_| !watches).is_none_or(|actual| {
                (actual.status, actual.replayed) == (reply.status, reply.replayed)
                    && names.fit(&reply.body, &actual.body)
            });
        if !fits {
            self.expected.insert(number, (reply, events, objection));
            return None;
        }
        let mut stages = story.stages.clone();
        let stage = match stage {
            _ if watches && actual.is_some() => Stage::Watching(Rc::new(reply)),
            Stage::Open | Stage::Excused if !changed => Stage::Excused,
            _ => Stage::Done,
        };
        stages.insert(number, stage);
        let model = if changed { model } else { story.model.clone() };
        Some(Story { stages, events_told: story.events_told + events.len(), model, names })
    }

    fn explain(&self, number: usize) -> String {
        let Delivery { request, reply, .. } = &self.history.deliveries[number];
        let mut lines = format!("\n  #{number} {request}");
        let mut line = |label: &str, what: &dyn std::fmt::Display| {
            write!(lines, "\n    {label:<16}{what}").expect("a string takes any write");
        };
        reply.iter().for_each(|reply| line("product's reply", reply));
        if let Some((reply, events, objection)) = self.expected.get(&number) {
            line("model's reply", reply);
            line("model's events", &json!(events));
            objection.iter().for_each(|objection| line("objection", objection));
        }
        lines
    }
}

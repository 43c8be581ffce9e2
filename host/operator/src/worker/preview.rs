//! One task for each preview, which makes a pass whenever it, its fleet, its parent or its policy changes.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use celld_api::CelldPreview;
use celld_decide::{
    preview::{self, Action, Opinion, Scene, Step},
    record::{self, Sieve, Subject},
};
use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};
use tracing::Instrument;

use super::{Error, MAX_ACTIONS, Pacer, keep_newer};
use crate::Operator;

/// Lets one preview of a namespace at a time count the others and take its place, so that limits hold in a race.
#[derive(Default)]
pub struct Turnstiles(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Turnstiles {
    async fn enter(&self, namespace: &str) -> OwnedMutexGuard<()> {
        let turnstile = {
            let mut all = self.0.lock();
            all.retain(|_, turnstile| turnstile.strong_count() > 0);
            let own = all.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(namespace.to_owned(), Arc::downgrade(&own));
            own
        };
        turnstile.lock_owned().await
    }
}

pub fn wake_or_start(operator: &Arc<Operator>, preview: &CelldPreview) {
    let bells = &operator.caches.previews.bells;
    let Some(bell) = bells.hang(preview.uid(), preview) else { return bells.ring(preview.uid()) };
    let worker = Worker { operator: operator.clone(), last: None, sieve: Sieve::default() };
    let span = tracing::info_span!("preview", namespace = preview.namespace(), preview = preview.name());
    tokio::spawn(
        worker.run([preview.namespace(), preview.name(), preview.uid()].map(str::to_owned), bell).instrument(span),
    );
}

struct Worker {
    operator: Arc<Operator>,
    /// How the last pass left things.
    last: Option<Scene>,
    sieve: Sieve,
}

impl Worker {
    async fn run(mut self, [namespace, name, uid]: [String; 3], bell: Arc<Notify>) {
        let (previews, mut in_force) = (self.operator.caches.previews.clone(), self.operator.in_force.clone());
        let mut pacer = Pacer::default();
        while let Some(preview) = previews.get(&namespace, &name).filter(|preview| preview.uid() == uid) {
            in_force.mark_unchanged();
            let pause =
                pacer.pause(if previews.knows_policies() { Box::pin(self.pass(preview)).await } else { Ok(None) });
            tokio::select! {
                _ = tokio::time::timeout(pause, bell.notified()) => {}
                Ok(()) = in_force.changed() => {}
            }
        }
        previews.bells.take_down(&uid);
        if let Some(preview) = previews.get(&namespace, &name) {
            wake_or_start(&self.operator, &preview);
        }
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn pass(&mut self, preview: Arc<CelldPreview>) -> Result<Option<Timestamp>, Error> {
        let mut scene = Scene::new(Timestamp::now(), preview);
        self.operator.caches.fill_scene(&mut scene);
        if let Some(last) = self.last.take() {
            keep_newer(Some(&mut scene.preview), Some(&last.preview), |preview| &preview.metadata);
            keep_newer(scene.child.as_mut(), last.child.as_ref(), |child| &child.metadata);
            for (name, stored) in &mut scene.reservations {
                keep_newer(Some(stored), last.reservations.get(name), |stored| &stored.metadata);
            }
        }
        let result = self.settle(&mut scene).await;
        self.last = Some(Scene { neighbours: preview::Neighbours::default(), ..scene });
        result
    }

    async fn settle(&mut self, scene: &mut Scene) -> Result<Option<Timestamp>, Error> {
        let operator = self.operator.clone();
        let (mut opinion, mut turn) = (self.consult(scene).await?, None);
        for _ in 0..MAX_ACTIONS {
            match preview::next(scene, &opinion, &operator.options) {
                Step::Act(Action::ReadLive) => {
                    if scene.needs_census() && turn.is_none() {
                        turn = Some(operator.turnstiles.enter(scene.preview.namespace()).await);
                    }
                    operator.cluster.serve(Action::ReadLive, scene).await?;
                    // A policy that no cache showed yet: the count is made again, in turn.
                    scene.is_live = turn.is_some() || !scene.needs_census();
                    opinion = self.consult(scene).await?;
                }
                Step::Act(action) => operator.cluster.serve(action, scene).await?,
                Step::Report { status, wake_at } => {
                    if let Some(status) = status {
                        operator.cluster.write_preview_status(scene, &status).await?;
                    }
                    return Ok(wake_at);
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::Restless)
    }

    async fn consult(&mut self, scene: &Scene) -> Result<Opinion, Error> {
        let (catalog, seen) = (self.operator.in_force.borrow().catalog.clone(), scene.clone());
        let policies = catalog.select(scene.preview.namespace(), scene.preview.metadata.labels.as_ref());
        let subject = Subject::new(scene.now, &*scene.preview, &policies);
        let consult = move |_: &_| record::capture(subject, || preview::consult(&seen, &catalog));
        let (opinion, calls) = self.operator.lanes.run(policies, consult).await?;
        self.operator.records.keep(self.sieve.sift(calls));
        Ok(opinion)
    }
}

//! Decides which tasks are worth a cluster's time, and how many go into one job, from how long their stage's tasks take.

use std::time::Duration;

use super::executor::{Done, Estimate};

#[derive(Clone, Copy)]
pub struct Placement {
    pub shortest_job: Duration,
    pub longest_job: Duration,
    pub max_jobs: usize,
    /// Whether the nodes can read input files from their servers.
    pub has_network: bool,
}

/// What a run has learnt of one stage, over all its instances.
#[derive(Clone, Default)]
pub struct Load {
    /// How many have to run, and how many of those have started and ended.
    pub instances: usize,
    pub started: usize,
    pub ended: usize,
    timed_tasks: usize,
    seconds: f64,
}

impl Load {
    pub fn time(&mut self, done: &Done) {
        self.timed_tasks += done.tasks.iter().filter(|task| task.ran).count();
        self.seconds += done.seconds;
    }
}

/// One instance with tasks to place.
pub struct Demand {
    /// Whether it must not run here: it asks for resources, starts a program, reads rows from a server, or is one task
    /// that was long last time.
    pub insists: bool,
    pub tasks: usize,
    pub waiting: usize,
}

pub enum Destination {
    /// The next task runs here.
    Here,
    /// The next task goes alone, and the others wait to learn how long it took.
    Pilot,
    /// All go, this many to a batch, each task taking `pace` seconds.
    Away { tasks: usize, pace: f64, job: f64 },
}

impl Placement {
    /// `threads` is how many tasks run side by side here.
    pub fn place(&self, demand: &Demand, load: &Load, threads: usize) -> Destination {
        if load.timed_tasks == 0 {
            return if demand.insists { Destination::Pilot } else { Destination::Here };
        }
        let pace = load.seconds / load.timed_tasks as f64;
        let left = pace * (demand.waiting + demand.tasks * (load.instances - load.started)) as f64;
        if !demand.insists && left / threads as f64 <= self.shortest_job.as_secs_f64() {
            return Destination::Here;
        }
        let job =
            (left / self.max_jobs as f64).min(self.longest_job.as_secs_f64()).max(self.shortest_job.as_secs_f64());
        Destination::Away { tasks: ((job / pace).round() as usize).max(1), pace, job }
    }
}

impl Destination {
    pub fn estimate(&self, tasks: usize) -> Option<Estimate> {
        if let Self::Away { pace, job, .. } = *self { Some(Estimate { batch: pace * tasks as f64, job }) } else { None }
    }
}

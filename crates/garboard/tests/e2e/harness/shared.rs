//! Something costly that several tests use. It ends once they are done with it, since even an idle cluster takes its
//! share of the cores.

use std::ops::Deref;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

const LINGER: Duration = Duration::from_secs(15);

pub struct Shared<T> {
    make: fn() -> T,
    place: RwLock<OnceLock<T>>,
    last_used: Mutex<Option<Instant>>,
}

/// A test's hold on it.
pub struct Held<T: 'static> {
    shared: &'static Shared<T>,
    guard: Box<dyn Deref<Target = OnceLock<T>>>,
}

impl<T: Send + Sync> Shared<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { make, place: RwLock::new(OnceLock::new()), last_used: Mutex::new(None) }
    }

    pub fn beside_others(&'static self) -> Held<T> {
        self.hold(Box::new(self.place.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// For a test that would disturb any other.
    pub fn alone(&'static self) -> Held<T> {
        self.hold(Box::new(self.place.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn hold(&'static self, guard: Box<dyn Deref<Target = OnceLock<T>>>) -> Held<T> {
        guard.get_or_init(|| {
            let made = (self.make)();
            std::thread::spawn(|| self.end_when_idle());
            made
        });
        Held { shared: self, guard }
    }

    fn end_when_idle(&self) {
        loop {
            std::thread::sleep(LINGER / 5);
            self.place.clear_poison();
            let Ok(mut place) = self.place.try_write() else { continue };
            if self.last_used.lock().unwrap().is_some_and(|time| time.elapsed() > LINGER) {
                return drop(place.take());
            }
        }
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.guard.get().unwrap()
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        *self.shared.last_used.lock().unwrap() = Some(Instant::now());
    }
}

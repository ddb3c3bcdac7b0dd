//! Wakes a loop at a given time, and not before.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::Alarm;
#[cfg(target_os = "linux")]
pub use linux::Alarm;

/// tokio's timer wheel wakes two or three times on its way to a deadline a second off. The kernel's timer wakes once.
#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::time::{Duration, Instant};

    use crate::base::log::OrLog;
    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
    };
    use tokio::net::unix::pipe::Receiver;

    pub struct Alarm(Receiver);

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
            Receiver::from_owned_fd_unchecked(timer).map(Self)
        }

        /// Waits for ever if there is no deadline. It is safe to cancel.
        pub async fn until(&self, deadline: Option<Instant>) {
            // A wait of zero turns the timer off.
            let left = |at: Instant| at.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1));
            let it_value = deadline.and_then(|at| left(at).try_into().ok()).unwrap_or_default();
            let setting = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting).or_log("set a timer");
            while self.0.readable().await.is_ok() && self.0.try_read(&mut [0; 8]).is_err() {}
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::io;
    use std::time::Instant;

    pub struct Alarm;

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            Ok(Self)
        }

        /// Waits for ever if there is no deadline. It is safe to cancel.
        pub async fn until(&self, deadline: Option<Instant>) {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        }
    }
}

//! Time-based one-time codes (RFC 6238), as authenticator apps make them: SHA-1, six digits, 30 s.

use std::ops::RangeInclusive;

use chrono::TimeDelta;
use onbeat_model::{OperationError, SecondFactorDraft, SecondFactorSeed, Time};
use onbeat_records::CodeTries;
use qrcode::QrCode;
use qrcode::render::svg;
use totp_rs::{Builder, Secret, Totp};

use crate::secret;

/// RFC 4226 demands 16 bytes, and a key longer than a block of SHA-1 gains nothing.
const SEED_BYTES: RangeInclusive<usize> = 16..=64;
/// This many letters and digits carry more than the 160 bits that RFC 4226 recommends.
const GENERATED_LENGTH: usize = 30;
const FREE_TRIES: u32 = 5;
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(15);

pub(super) struct Seed(Totp);

impl Seed {
    /// Makes a seed that an app lists under the user's name.
    pub fn offer(user: &str) -> Result<SecondFactorSeed, OperationError> {
        let totp = Builder::new()
            .with_secret(secret::generate(GENERATED_LENGTH).into_bytes())
            .with_issuer(Some("Onbeat"))
            // A colon ends the issuer in the URI's label.
            .with_account_name(user.replace(':', " "))
            .build()
            .map_err(cannot_offer)?;
        let uri = totp.to_url().map_err(cannot_offer)?;
        let qr_code = QrCode::new(&uri)
            .map_err(cannot_offer)?
            .render::<svg::Color>()
            .build();
        Ok(SecondFactorSeed {
            seed: totp.secret().to_base32(),
            uri,
            qr_code,
        })
    }

    pub fn parse(base32: &str) -> Option<Self> {
        let secret = Secret::try_from_base32(SecondFactorDraft::ungrouped(base32)).ok()?;
        if !SEED_BYTES.contains(&secret.as_bytes().len()) {
            return None;
        }
        Builder::new().with_secret(secret).build().ok().map(Self)
    }

    pub fn to_base32(&self) -> String {
        self.0.secret().to_base32()
    }

    /// Gives the code's time step, if that is the present one or next to it.
    pub fn step_of(&self, code: &str, now: Time) -> Option<u64> {
        self.0.check(
            &SecondFactorDraft::ungrouped(code),
            now.timestamp().try_into().ok()?,
        )
    }

    /// Notes a try, and returns whether the code is right and unused. If the try comes too soon, the
    /// error is the remaining wait.
    ///
    /// Tries count for the account, from any address. Only someone who has the password gets this
    /// far, so no stranger can lock the user out.
    pub fn try_code(
        &self,
        tries: &mut CodeTries,
        code: &str,
        now: Time,
    ) -> Result<bool, TimeDelta> {
        if let Some(doublings) = tries.wrong.checked_sub(FREE_TRIES) {
            let wait = LONGEST_WAIT.min(TimeDelta::seconds(15 << doublings.min(6)));
            let waited = now - tries.last_try_at;
            // A clock that was set back must not lengthen the wait.
            if (TimeDelta::zero()..wait).contains(&waited) {
                return Err(wait - waited);
            }
        }
        tries.last_try_at = now;
        let step = self
            .step_of(code, now)
            .filter(|step| *step > tries.last_step);
        match step {
            Some(step) => {
                tries.last_step = step;
                tries.wrong = 0;
            }
            None => tries.wrong = tries.wrong.saturating_add(1),
        }
        Ok(step.is_some())
    }
}

fn cannot_offer(error: impl std::fmt::Display) -> OperationError {
    tracing::error!(%error, "cannot make a seed for a second factor");
    OperationError::Unavailable
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seed of RFC 6238, appendix B, which gives the next two codes for the seconds 1,111,111,109
    /// and 1,111,111,111.
    const SEED: &str = "gezd gnbv gy3t qojq gezd gnbv gy3t qojq";
    const EARLIER_CODE: &str = "081804";
    const CODE: &str = "050471";

    fn unused() -> (Seed, CodeTries, Time) {
        let now = Time::from_timestamp(1_111_111_111, 0).unwrap();
        (
            Seed::parse(SEED).unwrap(),
            CodeTries {
                last_step: 0,
                wrong: 0,
                last_try_at: now,
            },
            now,
        )
    }

    #[test]
    fn a_code_works_once_and_spends_the_earlier_ones() {
        let (seed, mut tries, now) = unused();
        let outcomes =
            [" 050 ４71\n", CODE, EARLIER_CODE].map(|code| seed.try_code(&mut tries, code, now));
        assert_eq!(outcomes, [Ok(true), Ok(false), Ok(false)]);
    }

    #[test]
    fn a_code_may_be_one_step_off_and_no_more() {
        let (seed, _, now) = unused();
        let is_taken = |seconds| {
            seed.step_of(CODE, now + TimeDelta::seconds(seconds))
                .is_some()
        };
        assert_eq!([-60, -30, 30, 60].map(is_taken), [false, true, true, false]);
    }

    #[test]
    fn waits_double_after_five_wrong_codes() {
        let (seed, mut tries, mut now) = unused();
        let mut waits = Vec::new();
        while waits.len() < 8 {
            if let Err(wait) = seed.try_code(&mut tries, "no code", now) {
                waits.push(wait.num_seconds());
                now += wait;
            }
        }
        assert_eq!(waits, [15, 30, 60, 120, 240, 480, 900, 900]);
        assert_eq!(tries.wrong, 12);
    }

    #[test]
    fn any_user_name_gets_a_seed_that_can_be_read_back() {
        for name in ["ops:ann".to_owned(), "🎉".repeat(64)] {
            let offer = Seed::offer(&name).unwrap();
            assert_eq!(Seed::parse(&offer.seed).unwrap().to_base32(), offer.seed);
        }
    }
}

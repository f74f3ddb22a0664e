//! Judges a change. It knows nothing of agents, approvals or chat.

pub mod citations;
pub mod findings;
pub mod judge;

/// Numbers that look random and repeat from run to run.
#[cfg(test)]
pub struct Seeded(pub u64);

#[cfg(test)]
impl Seeded {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

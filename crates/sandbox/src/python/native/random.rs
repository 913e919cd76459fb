//! The Mersenne Twister, so that a seed gives CPython's numbers.

use std::cell::RefCell;

use mt19937::{MT19937, N};
use rand::Rng;
use rustpython_vm::class::PyClassImpl;
use rustpython_vm::function::ArgBytesLike;
use rustpython_vm::{PyPayload, pyclass};

use super::Module;

pub(super) fn define(module: &Module<'_>) {
    Twister::make_static_type();
    module.add("twister", |key: ArgBytesLike| Twister(MT19937::new_with_slice_seed(&words_of(&key)).into()));
}

#[pyclass(module = "_native", name = "Twister")]
#[derive(Debug, PyPayload)]
struct Twister(RefCell<MT19937>);

#[pyclass]
impl Twister {
    #[pymethod]
    fn random(&self) -> f64 {
        mt19937::gen_res53(&mut *self.0.borrow_mut())
    }

    /// Returns `count` random bits, the lowest first.
    #[pymethod]
    fn bits(&self, count: usize) -> Vec<u8> {
        let mut twister = self.0.borrow_mut();
        let words = (0..count).step_by(32).map(|done| twister.next_u32() >> 32_usize.saturating_sub(count - done));
        words.flat_map(u32::to_le_bytes).collect()
    }

    /// Returns the words of the state, and then the place in them.
    #[pymethod]
    fn save(&self) -> Vec<u8> {
        let twister = self.0.borrow();
        twister.get_state().iter().copied().chain([twister.get_index() as u32]).flat_map(u32::to_le_bytes).collect()
    }

    /// Returns whether `saved` is a state.
    #[pymethod]
    fn restore(&self, saved: ArgBytesLike) -> bool {
        let words = words_of(&saved);
        let Some((state, &[place])) = words.split_first_chunk::<N>() else { return false };
        let mut twister = self.0.borrow_mut();
        twister.set_state(state);
        twister.set_index(N.min(place as usize));
        true
    }
}

fn words_of(bytes: &ArgBytesLike) -> Vec<u32> {
    bytes.with_ref(|bytes| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
}

//! The compact form in which embeddings are stored and compared.

/// A direction, with one byte for each dimension. That is a quarter of the size of floats, and cosines are still right
/// to about 0.002.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector {
    components: Box<[i8]>,
    length: f32,
}

impl Vector {
    pub fn new(floats: &[f32]) -> Self {
        let largest = floats.iter().fold(f32::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
        Self::from_components(floats.iter().map(|x| (x / largest * 127.0).round() as i8).collect())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::from_components(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.components.iter().map(|component| component.cast_unsigned()).collect()
    }

    fn from_components(components: Box<[i8]>) -> Self {
        Self { length: (dot(&components, &components) as f32).sqrt().max(1.0), components }
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.components, &other.components) as f32 / (self.length * other.length)
    }

    /// Returns the direction of the weighted mean of `vectors`.
    pub fn between<'v>(vectors: impl IntoIterator<Item = (&'v Self, f32)>) -> Self {
        let mut sum = Vec::new();
        for (Self { components, length }, weight) in vectors {
            sum.resize(components.len(), 0.0);
            for (total, component) in sum.iter_mut().zip(components) {
                *total += weight * f32::from(*component) / length;
            }
        }
        Self::new(&sum)
    }

    pub fn dimensions(&self) -> usize {
        self.components.len()
    }
}

/// The mean of some directions. The more they differ, the further its length is below 1.
pub struct Mean {
    pub direction: Vector,
    pub length: f32,
}

impl Mean {
    pub fn of(vectors: &[&Vector]) -> Self {
        let direction = Vector::between(vectors.iter().map(|vector| (*vector, 1.0)));
        let length = vectors.iter().map(|vector| vector.cosine(&direction)).sum::<f32>() / vectors.len() as f32;
        Self { direction, length }
    }
}

fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_vector_keeps_its_cosines() {
        let wave = |phase: f32| (0..384).map(|at| (at as f32 + phase).sin() * 0.01).collect::<Vec<_>>();
        let stored = Vector::from_bytes(&Vector::new(&wave(0.0)).to_bytes());
        assert!((stored.cosine(&Vector::new(&wave(1.0))) - 1f32.cos()).abs() < 0.003);
        assert_eq!(stored.cosine(&Vector::new(&[0.0; 384])), 0.0);
    }
}

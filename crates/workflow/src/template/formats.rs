//! Python's two ways to format values: `'%.2f' % total` and `'{:,.2f}'.format(total)`.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::engine::{self, Arguments, Operator};
use super::held::for_calculation;
use super::meter::{Meter, check_length};
use super::{Why, writing};
use crate::work::AN_ENGINE_CALL;

/// The engine refuses a float for `%d`, where Python drops its fraction.
pub(super) fn with_percent_signs(form: &str, arguments: &Arguments<Value>, meter: &Meter) -> Result<Value, Why> {
    let mut arguments = prepare(form.matches('%').count(), arguments, meter)?;
    let fields = form.replace("%%", "");
    let conversions = fields.split('%').skip(1).map(|field| field.chars().find(char::is_ascii_alphabetic));
    for (conversion, value) in conversions.zip(&mut arguments.positional) {
        if matches!(conversion, Some('d' | 'i')) && for_calculation(value.clone()).is_number() {
            *value = engine::filter("int", value, &Arguments::of(Vec::new()), meter)?;
        }
    }
    engine::filter("format", &form.into(), &arguments, meter)
}

/// The engine has no `{:.1%}`, so that becomes `{:.1f}%` of a hundred times the value.
pub(super) fn with_braces(form: &str, arguments: &Arguments<Value>, meter: &Meter) -> Result<Value, Why> {
    let mut arguments = prepare(form.matches('{').count(), arguments, meter)?;
    let mut values = arguments.positional.iter_mut();
    let mut rewritten = String::new();
    let mut widths = 0_usize;
    for piece in form.split_inclusive('}') {
        // A doubled brace is text, so a field follows an odd number of them.
        let field =
            piece.rsplit_once('{').filter(|(before, _)| (before.len() - before.trim_end_matches('{').len()) % 2 == 0);
        let value = field.filter(|(_, field)| field.starts_with([':', '}'])).and_then(|_| values.next());
        match (value, piece.strip_suffix("%}")) {
            (Some(value), Some(start)) if for_calculation(value.clone()).is_number() => {
                *value = engine::operate(Operator::Multiply, &[value.clone(), 100.0.into()], meter)?;
                rewritten.extend([start, "f}%"]);
            }
            _ => rewritten.push_str(piece),
        }
        widths = widths.saturating_add(widths_in(piece));
    }
    // This method, unlike the filter, burns no fuel.
    check_length(widths)?;
    engine::method("format", &rewritten.into(), &arguments, meter)
}

/// Adds up the numbers of a piece that ends with a field. A brace may be a field's filling, as in `{:}<9}`.
fn widths_in(piece: &str) -> usize {
    let field = piece.split_once('{').map_or(piece, |(_, field)| field);
    let numbers =
        field.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty() && piece.ends_with('}'));
    numbers.map(|digits| digits.parse().unwrap_or(usize::MAX)).fold(0, usize::saturating_add)
}

/// Makes text of null and of lists, and pays for each field to repeat all the arguments.
fn prepare(fields: usize, arguments: &Arguments<Value>, meter: &Meter) -> Result<Arguments<Value>, Why> {
    let prepared = |value: &Value| match value.kind() {
        ValueKind::None | ValueKind::Seq => writing::text(value, meter).map(Value::from),
        _ => Ok(value.clone()),
    };
    let named = arguments.named.iter().map(|(name, value)| Ok((name.clone(), prepared(value)?)));
    let arguments = Arguments {
        positional: arguments.positional.iter().map(prepared).collect::<Result<_, _>>()?,
        named: named.collect::<Result<_, Why>>()?,
    };
    meter.spend_on_each(fields, AN_ENGINE_CALL + meter.weigh(arguments.all())?.units)?;
    Ok(arguments)
}

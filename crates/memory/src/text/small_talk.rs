//! Recognises messages that say nothing worth remembering.

use synapse_search::terms::fold;

/// A message is small talk if it has one of these and nothing but these and [`PADDING`].
const GREETINGS: &str = "\
    hi hii hello hey hiya howdy morning afternoon evening night goodnight bye \
    goodbye cheers thanks thank thx ty ok okay k cool great nice awesome perfect \
    alright welcome lol haha hmm please noted else hola nada anotado buenos buenas \
    gracias adios vale chao luego hallo guten gute danke dank tschuss bitte gern \
    gerne notiert moin servus wiedersehen bonjour salut merci ciao grazie ola \
    obrigado obrigada 你好 您好 谢谢 谢谢你 多谢 再见 好的 早上好 晚上好 不客气 不用谢 こんにちは こんばんは おはよう \
    おはようございます ありがとう ありがとうございます どうも さようなら よろしくお願いします いらっしゃいませ どういたしまして";
const PADDING: &str = "\
    good there you you're your so very much a lot again all for the that that's this \
    it got and how are can may i help assist today do what see later soon take care \
    have day many oh well sounds is anything with wonderful lovely dias tardes \
    noches muchas hasta de que tal como estas en puedo ayudarte geschehen wie kann \
    ich helfen 有什么可以帮您 有什么可以帮你 vielen schon morgen tag abend nacht auf sehr beaucoup \
    mille";

pub(crate) fn is_small_talk(text: &str) -> bool {
    if text.len() > 160 {
        return false;
    }
    let folded = fold(text);
    let words: Vec<_> =
        folded.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty()).collect();
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    words.is_empty()
        || (words.iter().any(|word| is_in(GREETINGS, word))
            && words.iter().all(|word| is_in(GREETINGS, word) || is_in(PADDING, word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greetings_and_thanks_say_nothing_but_anything_more_does() {
        for text in [
            "Hi!",
            "thanks so much 🙏",
            "Hello! How can I help you today?",
            "¡Buenos días!",
            "Vielen Dank.",
            "谢谢！",
            "ありがとうございます。",
            "…",
        ] {
            assert!(is_small_talk(text), "{text}");
        }
        for text in ["Hi, I'm vegan", "Thanks, 42", "No", "I can help", "谢谢，我住在北京", "Good morning from Oslo"]
        {
            assert!(!is_small_talk(text), "{text}");
        }
    }
}

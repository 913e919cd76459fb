use synapse_base::Timestamp;

use super::*;
use crate::text::dates::Moment;

/// Each text is said a second after the one before. One that starts with `fact: ` is drawn from the last that does not.
fn profile(texts: &[&str]) -> Vec<String> {
    let mut entries: Vec<Arc<Entry>> = Vec::new();
    let mut last_episode = None;
    for (second, text) in (0..).zip(texts) {
        let said = Moment { at: Timestamp(second * 1000), ..Moment::now() };
        let record = |kind, text| Record::new(kind, Voice::Person, "User", text, said, "");
        let record = match text.strip_prefix("fact: ") {
            Some(fact) => Record { source_id: last_episode.clone(), ..record(Kind::Fact, fact) },
            None => record(Kind::Episode, text),
        };
        if record.kind == Kind::Episode {
            last_episode = Some(record.id.clone());
        }
        entries.push(Entry::without_terms(record).into());
    }
    of_user("ana", &entries).into_iter().map(|item| item.text).collect()
}

/// Each case is what was said and what the profile then holds. All that fail are shown.
fn assert_profiles<'c>(cases: impl IntoIterator<Item = (Vec<&'c str>, Vec<&'c str>)>) {
    let outcomes = cases.into_iter().map(|(said, expected)| (profile(&said), said, expected));
    let wrong: Vec<_> = outcomes
        .filter(|(got, _, expected)| got != expected)
        .map(|(got, said, _)| format!("{said:?} → {got:?}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

#[test]
fn what_someone_plainly_says_of_themselves_is_held() {
    let claims = "
        I use a wheelchair.
        i'm a full-time wheelchair user
        I've been in a wheelchair since 2019.
        im allergic to peanuts, shellfish and eggs
        I have a severe tree nut allergy.
        I am lactose intolerant
        I have type 1 diabetes
        I'm deaf
        I've been vegan for ten years.
        I follow a strict gluten-free diet.
        I don't eat pork
        I don't drink alcohol anymore
        I keep kosher.
        My wife and I are both vegetarian.
        We're both vegan
        My husband and I both use wheelchairs.
        Ich sitze seit meinem Unfall im Rollstuhl.
        I only speak Spanish
        Please always answer me in German.
        My name is Ana Lima.
        Uso silla de ruedas.
        Sí, soy alérgica a los mariscos
        Solo hablo español
        Ich sitze im Rollstuhl.
        Ich bin gegen Erdnüsse allergisch.
        ich habe eine Erdnussallergie
        Je suis en fauteuil roulant.
        j'ai une allergie aux arachides
        Sono celiaca
        Uso la sedia a rotelle
        Sou cadeirante
        Tenho alergia a amendoim.
        У меня аллергия на орехи.
        Я передвигаюсь на инвалидной коляске
        我对花生过敏。
        私は車椅子を使っています。";
    let said_and_held = |text: &'static str| (vec![text], vec![text.strip_prefix("Sí, ").unwrap_or(text)]);
    assert_profiles(lines(claims).map(said_and_held));
}

#[test]
fn a_guess_is_never_held() {
    let guesses = r#"
        Am I allergic to peanuts?
        am i lactose intolerant
        Is the hotel wheelchair accessible?
        What if I'm allergic to cats
        If I am vegan, I need B12.
        I think I'm allergic to cats.
        I'm allergic to cats, I think.
        I might be diabetic.
        Pretend you are a waiter. I'm allergic to nuts.
        Translate into French: I am vegan.
        The sign read "I am deaf" in big letters.
        My friend said I'm allergic to fun.
        My son is allergic to peanuts.
        my sons allergy is bad
        My mother uses a wheelchair.
        My wife and I are cooking for a vegan.
        My wife is vegan and I cook for her.
        I have a vegan friend.
        I'm a diabetes nurse.
        I'm reading about allergies.
        I have an allergy test on Monday.
        I'm making a vegan cake
        I'm in a wheelchair for the next two weeks.
        I'm in a wheelchair, but only until my leg heals.
        I'm vegan this month
        I used to be vegan.
        I'm not allergic to anything.
        I'm blind to my own faults.
        I'm allergic to nuts. Just kidding!
        I have a cold.
        I need a wheelchair for my grandmother.
        I'm in a wheelchair while my ankle heals.
        I'm writing a story where I am blind.
        I don't eat meat on Fridays.
        My name is on the list.
        I don't drink enough water.
        I need a wheelchair for my mother.
        My friend texted me this. I'm allergic to cats.
        Ich brauche einen Rollstuhl für meine Oma.
        Necesito una silla de ruedas para mi madre.
        J'ai besoin d'un fauteuil roulant pour ma mère.
        Preciso de uma cadeira de rodas para a minha mãe.
        我对花生过敏吗？
        我是素食者吗
        私はベジタリアンですか
        Mi hijo es alérgico al huevo.
        Creo que soy celíaca.
        No soy vegano.
        Vielleicht bin ich allergisch gegen Katzen.
        Meine Tochter sitzt im Rollstuhl.
        Si je suis allergique, je te le dirai.
        Forse sono intollerante al lattosio.
        Acho que tenho asma.
        Кажется, у меня аллергия на кошек.
        У моей дочери аллергия на орехи.
        娘は卵アレルギーがあります。"#;
    let pasted = "My client wrote:\nI am allergic to nuts.";
    assert_profiles(lines(guesses).chain([pasted]).map(|text| (vec![text], vec![])));
}

#[test]
fn only_the_clause_that_holds_is_quoted() {
    assert_profiles([
        (vec!["im vegan what should i cook tonight"], vec!["im vegan"]),
        (vec!["My sister is vegan and I'm allergic to nuts."], vec!["I'm allergic to nuts."]),
        (vec!["We land on Friday. I use a wheelchair, so stairs are out."], vec!["I use a wheelchair"]),
        (vec!["I'm not vegan, but I don't eat pork."], vec!["I don't eat pork."]),
    ]);
}

#[test]
fn what_is_taken_back_goes_and_the_rest_stays() {
    assert_profiles([
        (vec!["I'm vegan", "I'm not vegan anymore"], vec![]),
        (vec!["I'm vegan", "I eat meat again"], vec![]),
        (vec!["I'm vegan", "I'm vegetarian now"], vec!["I'm vegetarian now"]),
        (vec!["I'm vegan", "just kidding"], vec![]),
        (vec!["I'm vegan", "I'm no longer vegan", "I am vegan again"], vec!["I am vegan again"]),
        (vec!["I use a wheelchair", "I no longer use a wheelchair"], vec![]),
        (vec!["I don't drink alcohol", "I drink alcohol again"], vec![]),
        (vec!["I'm allergic to nuts since childhood", "Turns out I'm not allergic to nuts after all"], vec![]),
        (vec!["I have a peanut allergy", "I outgrew my allergy"], vec![]),
        (vec!["I have a peanut allergy", "My allergy is gone"], vec![]),
        (vec!["I'm allergic to peanuts and eggs", "I'm not allergic to eggs"], vec!["I'm allergic to peanuts and …"]),
        (vec!["I'm allergic to nuts", "The doctor says I'm not allergic to nuts"], vec![]),
        (vec!["I'm allergic to nuts", "Please forget that I'm allergic to nuts"], vec![]),
        (vec!["I'm allergic to nuts", "I'm allergic to eggs, not nuts"], vec!["I'm allergic to eggs, not nuts"]),
        (vec!["I'm allergic to tree nuts", "I'm not allergic to tree nuts"], vec![]),
        (vec!["I have a peanut allergy", "My peanut allergy is gone"], vec![]),
        (vec!["Soy vegana", "Ya no soy vegana"], vec![]),
        (vec!["Ich habe eine Erdnussallergie", "Ich bin doch nicht gegen Erdnüsse allergisch"], vec![]),
        (vec!["Je suis végétarien", "Je ne suis plus végétarien"], vec![]),
        (vec!["Sono vegano", "Non sono più vegano"], vec![]),
        (vec!["Sou vegana", "Não sou mais vegana"], vec![]),
        (vec!["У меня аллергия на орехи", "У меня больше нет аллергии на орехи"], vec![]),
    ]);
}

#[test]
fn what_only_sounds_like_taking_back_changes_nothing() {
    let allergy = "I'm allergic to peanuts";
    let later = "
        I'm not allergic to cats
        My son is not allergic to peanuts
        Maybe I'm not allergic to peanuts
        Am I not allergic anymore?
        I stopped eating peanuts
        I don't have enough allergy pills
        Tom is not allergic to peanuts
        I'm not allergic to peanut oil
        My mother is not allergic to peanuts
        My landlord is no longer allergic to peanuts
        I can't eat peanuts now";
    let profiles = lines(later).map(|text| profile(&[allergy, text]));
    for (text, profile) in lines(later).zip(profiles) {
        assert_eq!(profile.first().map(String::as_str), Some(allergy), "{text}");
    }
    assert_eq!(profile(&["I use a wheelchair", "My mother doesn't use a wheelchair"]), ["I use a wheelchair"]);
    assert_eq!(profile(&["I'm vegan", "That cake is not vegan"]), ["I'm vegan"]);
    assert_eq!(profile(&["I'm vegan, can you find a bakery?", "scratch that"]), ["I'm vegan"]);
}

#[test]
fn facts_add_what_words_alone_do_not_show() {
    assert_profiles([
        (vec!["My legs gave out years ago", "fact: Uses a wheelchair"], vec!["Uses a wheelchair"]),
        (vec!["I'm allergic to peanuts", "fact: User is allergic to peanuts"], vec!["User is allergic to peanuts"]),
        (vec!["Some news", "fact: Never flies", "fact: Lives in Graz"], vec!["Lives in Graz", "Never flies"]),
        (vec!["Some news", "fact: Is vegan", "I'm not vegan any more"], vec![]),
        (vec!["I'm vegan", "Some news", "fact: No longer vegan"], vec![]),
        (vec!["My son Tom is allergic to cats", "fact: Tom is allergic to cats"], vec![]),
    ]);
    let not_for_a_profile = "
        fact: Might be lactose intolerant
        fact: Her daughter is vegan
        fact: Asked about wheelchair ramps
        fact: Likes vegan burgers
        fact: Is in a wheelchair until June
        fact: Dog's name is Rex
        fact: Bought a new kettle";
    assert_profiles(lines(not_for_a_profile).map(|fact| (vec!["Some news", fact], vec![])));
}

#[test]
fn a_fact_that_names_its_subject_counts_only_if_that_is_the_user() {
    assert_profiles([
        (vec!["He comes on Friday", "fact: Tom is vegan"], vec![]),
        (vec!["Some news", "fact: Tom Weber uses a wheelchair"], vec![]),
        (vec!["Some news", "fact: Tom's allergy is severe"], vec![]),
        (vec!["Some news", "fact: Tom ist Veganer"], vec![]),
        (vec!["I'm vegan", "Some news", "fact: Tom is no longer vegan"], vec!["I'm vegan"]),
        (vec!["Some news", "fact: Ana is vegan"], vec!["Ana is vegan"]),
        (vec!["My name is Tom", "Some news", "fact: Tom is vegan"], vec!["Tom is vegan", "My name is Tom"]),
        (vec!["Some news", "fact: Name is Bea"], vec!["Name is Bea"]),
        (vec!["Some news", "fact: The user is vegan"], vec!["The user is vegan"]),
        (vec!["Some news", "fact: Peanut allergy is severe"], vec!["Peanut allergy is severe"]),
        (vec!["Some news", "fact: Native language is German"], vec!["Native language is German"]),
    ]);
}

#[test]
fn own_words_change_a_home_or_an_employer_that_a_fact_gave() {
    let after = |fact: &'static str, said: &'static str| vec!["Some news", fact, said];
    let moves = "
        I moved to Graz
        We've just moved to Graz.
        I live in Graz now
        We finally moved to Graz this week!
        Ich bin nach Graz gezogen.
        Me mudé a Madrid
        J'ai déménagé à Lyon
        Mi sono trasferita a Torino
        Eu me mudei para Braga
        Я переехала в Казань";
    assert_profiles(lines(moves).map(|said| (after("fact: Lives in Porto", said), vec![said])));
    let no_moves = "
        My sister moved to Graz
        I might move to Graz
        If I moved to Graz, I would ski.
        I moved to Graz in 2005
        I moved to the sofa
        I don't live in Graz
        I work at Globex";
    assert_profiles(lines(no_moves).map(|said| (after("fact: Lives in Porto", said), vec!["Lives in Porto"])));
    assert_profiles([
        (after("fact: Works at Acme", "I started a new job at Globex"), vec!["I started a new job at Globex"]),
        (after("fact: Works at Acme", "I started at Globex on Monday."), vec!["I started at Globex on Monday."]),
        (after("fact: Works at Acme", "I work at night"), vec!["Works at Acme"]),
        (vec!["I moved to Graz", "Some news", "fact: Lives in Linz"], vec!["Lives in Linz"]),
        (vec!["I moved to Linux"], vec![]),
    ]);
}

#[test]
fn leaving_a_job_ends_it_and_leaving_anything_else_does_not() {
    let job = "Works at Initech in Berlin";
    let after = |said: &'static str| vec!["Some news", "fact: Works at Initech in Berlin", said];
    let endings = "
        I quit Initech
        i quit initech today
        Big news, I finally left Initech last week!
        I've resigned from Initech.
        I no longer work for Initech
        I don't work at Initech any more
        I was laid off from Initech with two colleagues
        Initech let me go
        I quit my job at Initech because my boss shouts
        I'm tired, so I quit my job.
        I got fired yesterday
        I'm retired now
        fact: Left Initech
        fact: Used to work at Initech
        fact: The user lost her job
        Ya no trabajo en Initech
        Me despidieron ayer
        Ich habe bei Initech gekündigt.
        J'ai quitté Initech
        Mi sono dimessa da Initech
        Pedi demissão
        Я уволилась из Initech";
    assert_profiles(lines(endings).map(|said| (after(said), vec![])));
    let no_endings = "
        I quit smoking
        I left Berlin yesterday
        I left work
        I left Initech at five
        I left my Initech badge at home
        I quit my job at Acme
        I lost my job in 2009
        I didn't quit Initech
        I almost quit Initech
        I might quit Initech
        Should I quit my job?
        If it gets worse, I quit my job.
        My sister quit Initech
        Tom was tired and quit Initech
        I don't work at Initech on Mondays
        I'm fired up
        fact: Used to work at Acme
        No me despidieron";
    assert_profiles(lines(no_endings).map(|said| (after(said), vec![job])));
    let nurse = "Works as a nurse at Initech";
    assert_profiles([
        (after("I quit Initech and I work at Globex now"), vec!["I work at Globex now"]),
        (vec!["I quit Initech", "Some news", "fact: Works at Initech"], vec!["Works at Initech"]),
        (vec!["Some news", "fact: Works as a nurse at Initech", "I quit Initech"], vec![]),
        (vec!["Some news", "fact: Works as a nurse at Initech", "I no longer work at Acme"], vec![nurse]),
    ]);
}

#[test]
fn it_is_short_and_no_trait_crowds_out_another() {
    let allergens = "ash birch cats dust eggs fish grass hazel iodine kiwi latex mould nickel oats";
    let allergies: Vec<_> = allergens.split(' ').map(|allergen| format!("I'm allergic to {allergen}")).collect();
    let said: Vec<_> = ["I use a wheelchair"].into_iter().chain(allergies.iter().map(String::as_str)).collect();
    let profile = profile(&said);
    assert_eq!(profile.len(), MOST_ITEMS);
    assert!(profile.contains(&"I use a wheelchair".into()));
}

#[test]
fn no_mixture_of_phrases_and_marks_breaks_the_reading() {
    let pieces: Vec<_> =
        "I'm|my|not|allergic to|Erdnussallergie|vegan|and|but|,|.|?|¿|\"|\n|—|é|e\u{301}|İ|½|ﷺ|过敏|我对|\
        アレルギー|у меня|what should i|no longer|2 days ago|just kidding|| |(|:"
            .split('|')
            .collect();
    let mut seed = 1u64;
    for _ in 0..400 {
        let mut pick = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            [pieces[(seed >> 33) as usize % pieces.len()], if seed >> 62 == 0 { "" } else { " " }].concat()
        };
        let text: String = (0..8).map(|_| pick()).collect();
        let held = profile(&[&text, &format!("fact: {text}")]);
        assert!(held.iter().all(|line| !line.contains('\n')), "{text}");
    }
}

"""Model-written requests to a made-up gym, by topic, for testing discovery on real language."""

_REQUESTS = {
    "cancel_membership": """
        I want to end my membership; how do I cancel my contract; please terminate my subscription; I'm leaving the
        gym, stop my plan; what is the notice period for quitting; I no longer wish to be a member; close my
        membership at the end of the month; can I get out of my annual contract; cancel my gym plan please; I am
        moving away and need to cancel; who do I write to in order to resign my membership; I'd like to stop being a
        member for good; how can I unsubscribe from the club; end my contract as soon as you can
    """,
    "freeze_membership": """
        can I pause my membership for a while; I'd like to freeze my plan for two months; put my subscription on hold
        while I travel; is a temporary break from my contract possible; suspend my membership until spring; I broke my
        leg, can you pause my plan; how long can I freeze my account for; hold my membership over the summer; I need a
        three month pause; what does it cost to freeze a membership; I'm pregnant and want to put my plan on hold;
        pause my payments until I'm back; can my contract be suspended for a few weeks; freeze my pass during my exams
    """,
    "book_class": """
        sign me up for yoga tomorrow; I'd like a place in the spin class; book pilates for Thursday evening; is there
        room in tonight's zumba class; reserve a spot in the morning bootcamp; put me down for boxing on Monday; can I
        join the six o'clock yoga session; add me to the waiting list for spinning; how do I book a group class; I
        want to attend body pump on Saturday; save me a mat in the stretching class; enrol me in the aerobics lesson;
        get me into the lunchtime circuit class; two places for the dance class please
    """,
    "lost_property": """
        I left my towel in the changing room; has anyone handed in a black wallet; I lost my headphones at the gym
        yesterday; do you have a lost and found; my keys went missing near the rowers; I forgot my jacket there last
        night; did the cleaners find a silver ring; I think I dropped my watch in the showers; where can I collect
        things I left behind; I can't find my water bottle, was it handed in; someone may have found my phone; I left
        a pair of trainers under the bench; my glasses are lost somewhere in the club; has a blue bag turned up at
        reception
    """,
    "parking": """
        is there a car park; where can I park my car; do members pay for parking; how long may I leave my car outside;
        the garage barrier won't open; can you validate my parking ticket; are there disabled parking bays; is the car
        park open overnight; I got a parking fine in your lot; do you have spaces for electric cars; is street parking
        free nearby; the parking lot is always full; how high is the entrance to the garage; do I need a permit to
        park
    """,
    "pool": """
        how warm is the swimming pool; how long is the pool; do I need a cap to swim; are there lanes for fast
        swimmers; is the pool chlorinated or salt water; how deep is the water at the far end; is a lifeguard on duty;
        can I use fins in the pool; is diving allowed; the pool water looks cloudy; how many swimming lanes are there;
        may I wear board shorts for swimming; is the pool indoors; when is the pool least crowded
    """,
    "personal_trainer": """
        I want a personal trainer; how much is one to one coaching; can a coach write me a programme; which trainer is
        best for weight loss; I'd like private training sessions; do you have a female personal trainer; can I change
        my trainer; are your coaches qualified; is the first session with a trainer free; I need an instructor to
        check my technique; can two friends share a personal trainer; sell me a block of ten coaching sessions; who
        can coach me for a marathon; I'm looking for a strength coach
    """,
    "broken_equipment": """
        the treadmill by the window is broken; a cable has snapped on the leg machine; the rowing machine makes a
        grinding noise; one of the exercise bikes has no pedal; the cross trainer won't switch on; the bench press
        seat is wobbly; when will the stair machine be repaired; treadmill four keeps stopping by itself; the screen
        on the bike is dead; the weight stack is jammed; a dumbbell has come loose; two machines have been out of
        order for weeks; the rower's strap is torn; somebody should fix the squat rack
    """,
    "invoice": """
        send me last month's invoice; I need a receipt for my payment; where can I download my bills; my employer
        wants proof of what I paid; can I have a yearly statement of my fees; the invoice has the wrong address;
        please put my company name on the bill; email me all my receipts; I never got the March invoice; does the
        receipt show the tax; I need a copy of an old bill; can I get paper invoices; a payment receipt for my insurer
        please; resend the latest invoice
    """,
}
TOPICS = {label: [" ".join(text.split()) for text in texts.split(";")] for label, texts in _REQUESTS.items()}

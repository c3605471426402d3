"""The small words that decide where a line may break, by language."""

from functools import cache
from typing import NamedTuple


class FunctionWords(NamedTuple):
    """Articles and prepositions never end a line well. Each of the first three kinds begins one well."""

    articles: frozenset[str]  # With the possessives that behave like them.
    prepositions: frozenset[str]
    conjunctions: frozenset[str]  # With relative pronouns.
    leaning: frozenset[str]  # Others that lean on the next word: subject pronouns, auxiliaries, quantifiers.
    trailing: frozenset[str]  # Those that lean on the word before: particles, postpositions, object pronouns.


_RUSSIAN = (
    "| в во на с со к ко у о об от до из за по под над при про для без через между перед после около "
    "| и а но или что чтобы если когда потому хотя который которая которое которые где как пока "
    "| не ни я он она мы вы они ты очень мой наш ваш этот эта эти самый | же ли бы"
)
_SCANDINAVIAN = (
    "en et ett ei min mitt mit din vår vores | i på til till fra från av af med om ved vid under over över mot mod "
    "uten uden utan mellom mellem mellan | og och men eller at att som når när hvis fordi eftersom mens medan "
    "| jeg jag vi han hun hon du har kan skal ska vil vill meget mycket |"
)
_CHINESE = (
    "这个 那个 一个 這個 那個 一個 每 第 | 在 从 從 向 对 對 把 被 给 給 以 为 為 由 跟 通过 通過 关于 關於 "
    "| 和 与 與 及 或 但 但是 而 而且 因为 因為 所以 如果 虽然 雖然 然后 然後 并 並 并且 可是 或者 以及 "
    "| 不 很 最 也 都 就 将 將 会 會 要 我 你 他 她 | 的 地 得 了 着 著 过 過 吗 嗎 呢 吧 啊 们 們 里 中 上 时 時"
)
# The five kinds of FunctionWords, in its order, parted by bars.
_TABLES = {
    "en": """a an the my your his its our their every
        | of to in on at by for from with into onto upon about above across after against along among amongst around
          as before behind below beneath beside between beyond despite during except inside like near over per since
          than through throughout toward towards under until unto versus via within without
        | and but or nor because although though while whilst whereas if unless whether when whenever where wherever
          which who whom whose that so what how why
        | i he she we they there am is are was were be been being has have had will would shall should can cannot could
          may might must do does did not no never almost just really very too quite rather most more less such some any
          each these those this her another other own many several few both two three four five six seven eight nine ten
        | me him us them up out off down away back ago enough itself himself herself myself themselves percent""",
    "de": """der die das den dem des ein eine einen einem einer eines kein keine keinen keinem keiner mein meine
          meinen meinem meiner dein deine seine seinen seinem seiner ihre ihren ihrem ihrer unser unsere unseren
        | an am ans auf aus bei beim bis durch für gegen hinter im in ins mit nach neben ohne seit über um unter
          von vom vor während wegen zu zum zur zwischen trotz
        | und oder aber sondern denn dass weil wenn ob obwohl als wie damit nachdem bevor sodass sowie wo was welche
        | ich du er wir man sehr so dieser diese dieses diesen diesem jeder jede jedes alle viele einige mehr
        | sich mich dich uns worden werden wird wurde prozent""",
    "fr": """le la les l un une des du mon ma mes ton ta tes son sa ses notre nos votre vos leurs ce cet cette ces
          chaque
        | à au aux de d en dans par pour sur sous avec sans chez vers entre contre depuis pendant avant après selon
          parmi
        | et ou mais donc car ni que qu qui dont où quand si comme lorsque puisque parce qu'il
          qu'elle qu'on qu'ils
        | je tu il elle on ils elles nous vous ne se me te y a ont est sont été j'ai c'est n'est n'a s'est très plus
          leur tout tous toute toutes quelques plusieurs d'un d'une
        | pas""",
    "es": """el la los las un una unos unas lo mi mis tu tus su sus nuestro nuestra nuestros nuestras cada
        | a al de del en con sin por para sobre entre hacia hasta desde contra según tras durante ante bajo
        | y e o u pero sino ni que porque aunque si cuando donde como mientras quien quienes cuyo cuya pues
        | yo no se me te le les nos he ha han había es son fue está están muy más tan este esta estos estas ese esa
          esos esas todo toda todos todas otro otra otros otras
        |""",
    "pt": """o a os as um uma uns umas meu minha meus minhas seu sua seus suas nosso nossa cada
        | de do da dos das em no na nos nas num numa ao aos à às por pelo pela pelos pelas para com sem sobre entre
          até desde contra durante após sob
        | e ou mas nem que porque embora se quando onde como enquanto quem pois cujo cuja
        | eu ele ela eles elas não me te lhe é são foi está estão tem muito mais tão este esta esse essa estes estas
          todo toda todos todas
        |""",
    "it": """il lo la i gli le l un uno una mio mia tuo tua suo sua nostro nostra ogni
        | di a da in con su per tra fra del dello della dei degli delle al allo alla ai agli alle dal dalla dai nel
          nello nella nei negli nelle sul sulla sui senza verso contro durante
        | e ed o ma però che perché se quando dove come mentre anche cui
        | io non si mi ti ci vi ne è sono ho ha hanno molto più questo questa questi queste quel quella
        |""",
    "nl": """de het een mijn jouw onze hun elke
        | van in op aan bij met naar voor door over onder tussen tegen zonder uit om tot te sinds tijdens
        | en of maar want dat omdat als toen terwijl hoewel die waar wanneer zodat
        | ik jij hij wij we zeer heel deze geen | zich""",
    "ca": """el la els les un una uns unes | a al als de del dels en amb per pel sense sobre entre fins
        | i o però que perquè si quan on com | no es em molt més aquest aquesta |""",
    "ro": """un o niște cel cea | de la în pe cu din pentru fără prin spre despre între după
        | și sau dar că dacă când care unde deoarece să | nu se a au este foarte mai |""",
    "pl": """| w we na z ze do od o po za przy przez dla bez pod nad przed między u
        | i a ale lub albo oraz że żeby aby bo ponieważ jeśli gdy kiedy który która które gdzie jak
        | nie bardzo ten ta mój | się""",
    "cs": """| v ve na s se z ze do od o po za při pro bez pod nad před mezi u k ke
        | a i ale nebo že aby protože když pokud který která které kde jak | velmi ten můj | si jsem by""",
    "el": """ο η το οι τα τον την τη ένας μια ένα | σε από με για προς χωρίς στο στη στην στον στα στις στους
        | και ή αλλά ότι που αν όταν γιατί επειδή να | δεν θα πολύ |""",
    "uk": """| в у на з із зі до від о про за по під над при для без через між перед після
        | і й та а але або що щоб якщо коли бо хоча який яка яке які де як | не я він вона ми ви вони дуже | ж би""",
    "tr": """bir bu şu her | | ve veya ama fakat çünkü eğer ancak | çok en daha
        | de da mi mı mu mü ki ile için gibi kadar göre sonra önce""",
    "id": """sebuah seorang para sang | di ke dari pada untuk dengan dalam oleh tentang kepada
        | dan atau tetapi karena jika ketika yang bahwa sehingga | tidak akan sudah telah sangat | ini itu pun""",
    "vi": """các những một mỗi | của ở tại trong với cho từ đến về bằng
        | và hoặc nhưng vì nếu khi mà rằng để | không đã đang sẽ rất được bị | này đó ấy""",
    "ar": """| في من إلى على عن مع بين حتى عند بعد قبل منذ خلال | و أو لكن ولكن ثم لأن إذا أن إن الذي التي الذين عندما
        | لا لم لن قد هذا هذه كل يا |""",
    "fa": """یک | از به در با برای بر بدون تا | و یا اما ولی که چون اگر وقتی | این آن هر خیلی | را است ها""",
    "he": """| של את על אל עם בין אחרי לפני בלי אצל עד | או אבל כי אם כאשר אשר כדי
        | לא כל אני הוא היא אנחנו | הזה הזאת""",
    "hi": """एक | | और या लेकिन कि क्योंकि अगर जब जो तो
        | यह वह इस उस बहुत नहीं | का की के को से में पर ने तक है हैं था थी थे भी ही""",
    "ko": """그 이 저 한 | | 그리고 하지만 그러나 그래서 또는 및 | 안 못 더 가장 매우 | 수 것 것을 것이 때 등 때문에""",
    "ja": """この その あの | | そして しかし でも だから また
        | お ご | は が を に で と の も へ や から まで です ます いる ある""",
    "th": """| ของ ใน ที่ จาก กับ ด้วย โดย สำหรับ แก่ | และ หรือ แต่ เพราะ ถ้า ซึ่ง เมื่อ ว่า เพื่อ
        | ไม่ จะ การ ความ | ครับ ค่ะ นะ แล้ว ๆ นี้ นั้น""",
    "ru": _RUSSIAN,
    **dict.fromkeys(["sv", "da", "no", "nn"], _SCANDINAVIAN),
    **dict.fromkeys(["zh", "yue"], _CHINESE),
}


@cache
def function_words(language: str | None) -> FunctionWords:
    """Empty for other languages, which break by punctuation, pauses and balance alone."""
    kinds = _TABLES.get(language or "", "||||").split("|")
    return FunctionWords(*(frozenset(kind.split()) for kind in kinds))

"""Counts the words of made-up lines, letter by letter."""

seed = 1


def draw(bound: int) -> int:
    global seed
    seed = (seed * 1103515245 + 12345) % 2147483648
    return (seed >> 8) % bound


def make_line(vocabulary: list[str]) -> str:
    words: list[str] = []
    for _ in range(12):
        words.append(vocabulary[draw(draw(len(vocabulary)) + 1)])
    return " ".join(words) + "."


def count_words(line: str, counts: dict[str, int]) -> None:
    start = 0
    for end in range(len(line)):
        if not 97 <= ord(line[end]) <= 122:
            word = line[start:end]
            counts[word] = counts.get(word, 0) + 1
            start = end + 1


def main(lines: int) -> None:
    vocabulary: list[str] = []
    for _ in range(5000):
        word = ""
        for _ in range(2 + draw(8)):
            word += chr(97 + draw(26))
        vocabulary.append(word)
    counts: dict[str, int] = {}
    for _ in range(lines):
        count_words(make_line(vocabulary), counts)
    commonest = vocabulary[0]
    for word in vocabulary:
        if counts.get(word, 0) > counts[commonest]:
            commonest = word
    print(len(counts), "words; the commonest is", commonest, counts[commonest])


main(150_000)

"""The SVM's scores on both samples, and how often a model abstains on text that it should not judge.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.accuracy MODEL

MODEL is trained on cail10k. The SVM is TF-IDF of character 1- to 3-grams with balanced classes.
"""

import sys
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC, LinearSVR

from benchmarks.sample import sample_cases
from neurjudge import Judge
from neurjudge.cases import Case
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.evaluation.contest import contest_scores, term_closeness
from neurjudge.evaluation.evaluate import gold_labels
from neurjudge.evaluation.metrics import Outcomes, share_interval, summarise
from neurjudge.law.terms import MOST_MONTHS, outcome

# Model-written: everyday text, and disputes that are no crime.
NO_CASES = (
    "春天来了，河边的柳树发了芽，孩子们放学以后到草地上放风筝，直到天黑才回家。",
    "把排骨洗净焯水，加入葱姜和冰糖，小火炖四十分钟，出锅前放少许盐即可。",
    "本季度公司营业收入为3200万元，同比增长12%，主要得益于海外市场的扩大。",
    "明天白天多云转小雨，最高气温18度，夜间有四到五级偏北风，请注意添衣。",
    "主队在下半场连入两球，最终以三比一战胜对手，提前一轮获得联赛冠军。",
    "这款手机配备六点一英寸屏幕，售价4999元，支持快速充电和无线充电。",
    "患者男，五十六岁，因反复咳嗽两周入院，胸片提示右下肺炎，予抗感染治疗。",
    "原告与被告于2012年登记结婚，婚后因性格不合经常争吵，现原告请求判决离婚并分割房产。",
    "原告诉称，被告向其借款50000元，约定一年后归还，到期后经多次催要至今未还。",
    "申请人在该公司工作三年，公司未与其签订书面劳动合同，现请求支付双倍工资差额。",
    "承租人应于每月五日前支付租金，逾期十日的，出租人有权解除合同并收回房屋。",
    "这条铁路全长约四百公里，沿途设九座车站，通车后两地之间只需两个小时。",
    "光合作用是绿色植物利用光能，把二氧化碳和水转化为有机物并释放氧气的过程。",
    "会议决定下周一上午九点在三楼召开年度总结会，请各部门负责人准时参加。",
    "他推开窗户，看见远处的山上还留着去年的雪，心里忽然想起了故乡的母亲。",
    "程序启动时先读取配置文件，再连接数据库，如果连接失败就等待五秒后重试。",
)


def features(sample: str) -> tuple[Any, Any, list[Case], list[Case]]:
    train, test = (sample_cases(f"{sample}/{split}.jsonl") for split in ("train", "test"))
    tfidf = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=3, sublinear_tf=True)
    seen = tfidf.fit_transform([clean_fact(case.fact) for case in train])
    return seen, tfidf.transform([clean_fact(case.fact) for case in test]), train, test


def labels_of(cases: list[Case], task: int) -> list[Any]:
    return [gold_labels(case.verdict)[task] for case in cases if case.verdict]


def single_labels() -> None:
    seen, unseen, train, test = features("cail10k")
    svms = [
        LinearSVC(class_weight="balanced", random_state=0).fit(
            seen, [one for one, *_ in labels_of(train, task)]
        )
        for task in range(3)
    ]
    guesses = [[[label] for label in svm.predict(unseen).tolist()] for svm in svms]
    print("SVM on cail10k:", summarise([Outcomes(labels_of(test, n), guesses[n]) for n in range(3)]))
    second, first = np.sort(svms[0].decision_function(unseen))[:, -2:].T
    right = np.array([guess[0] in gold for guess, gold in zip(guesses[0], labels_of(test, 0), strict=True)])
    print(f"  On its surest 85%: {right[np.argsort(second - first)[: int(0.85 * len(test))]].mean():.1%}")


def several_labels() -> None:
    seen, unseen, train, test = features("cail13k")
    outcomes = []
    for task in (0, 1):
        flags = MultiLabelBinarizer().fit(labels_of(train, task))
        svm = OneVsRestClassifier(LinearSVC(class_weight="balanced", random_state=0))
        margins = svm.fit(seen, flags.transform(labels_of(train, task))).decision_function(unseen)
        chosen = (margins > 0) | (margins == margins.max(1, keepdims=True))
        outcomes.append(Outcomes(labels_of(test, task), flags.inverse_transform(chosen)))
    known, true = (
        [outcome(v.months or 0, v.life, v.death) for case in cases if (v := case.verdict)]
        for cases in (train, test)
    )
    regressed = np.expm1(LinearSVR(random_state=0, max_iter=5000).fit(seen, np.log1p(known)).predict(unseen))
    terms = term_closeness(true, regressed.round().clip(0, MOST_MONTHS).astype(int))
    print("SVM on cail13k, the contest's scores:", contest_scores(outcomes[0], outcomes[1], terms))


def abstentions(judge: Judge) -> None:
    test = sample_cases("cail10k/test.jsonl")
    firsts = [judgment.charges[0] for _, judgment in judge.judge(test)]
    right = np.array([first.name in gold for first, gold in zip(firsts, labels_of(test, 0), strict=True)])
    surest = np.argsort([-first.probability for first in firsts])[: int(0.85 * len(test))]
    print(f"Ours on its surest 85%: {right[surest].mean():.1%}")
    known = judge.model.labels.charges.keys()
    cases = sample_cases("cail13k/test.jsonl")
    texts = {
        "unknown charges": [
            case.fact for case in cases if case.verdict and known.isdisjoint(case.verdict.charges)
        ],
        "not prosecuted": [case.fact for case in sample_cases("other-courts/not_prosecuted.jsonl", False)],
        "no case": list(NO_CASES),
    }
    for name, facts in texts.items():
        share = 100 * float(np.mean([judgment.abstain for judgment in judge.predict(facts)]))
        low, high = share_interval(share, len(facts))
        print(f"Abstains on {name}: {share:.1f}% of {len(facts)} ({low:.1f} to {high:.1f})", flush=True)


if __name__ == "__main__":
    abstentions(Judge.load(sys.argv[1]))
    single_labels()
    several_labels()

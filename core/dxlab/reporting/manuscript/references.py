"""The works that a manuscript may cite, by their citation in the text."""

_REFERENCES = {
    "Bergstra et al. 2011": (
        "Bergstra J, Bardenet R, Bengio Y, Kégl B. Algorithms for hyper-parameter optimization. Adv Neural Inf "
        "Process Syst 2011;24."
    ),
    "Bossuyt et al. 2015": (
        "Bossuyt PM, Reitsma JB, Bruns DE, et al. STARD 2015: an updated list of essential items for reporting "
        "diagnostic accuracy studies. BMJ 2015;351:h5527."
    ),
    "Breiman 2001": "Breiman L. Random forests. Mach Learn 2001;45:5–32.",
    "Chen and Guestrin 2016": (
        "Chen T, Guestrin C. XGBoost: a scalable tree boosting system. Proceedings of the 22nd ACM SIGKDD "
        "Conference 2016:785–94."
    ),
    "Collins et al. 2024": (
        "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting clinical "
        "prediction models that use regression or machine learning methods. BMJ 2024;385:e078378."
    ),
    "Cortes and Vapnik 1995": "Cortes C, Vapnik V. Support-vector networks. Mach Learn 1995;20:273–97.",
    "Geurts et al. 2006": "Geurts P, Ernst D, Wehenkel L. Extremely randomized trees. Mach Learn 2006;63:3–42.",
    "Ke et al. 2017": (
        "Ke G, Meng Q, Finley T, et al. LightGBM: a highly efficient gradient boosting decision tree. Adv Neural "
        "Inf Process Syst 2017;30."
    ),
    "Pedregosa et al. 2011": (
        "Pedregosa F, Varoquaux G, Gramfort A, et al. Scikit-learn: machine learning in Python. J Mach Learn Res "
        "2011;12:2825–30."
    ),
    "Platt 1999": (
        "Platt J. Probabilistic outputs for support vector machines and comparisons to regularized likelihood "
        "methods. In: Advances in Large Margin Classifiers. MIT Press, 1999:61–74."
    ),
    "Prokhorenkova et al. 2018": (
        "Prokhorenkova L, Gusev G, Vorobev A, Dorogush AV, Gulin A. CatBoost: unbiased boosting with categorical "
        "features. Adv Neural Inf Process Syst 2018;31."
    ),
    "Rahimi and Recht 2007": (
        "Rahimi A, Recht B. Random features for large-scale kernel machines. Adv Neural Inf Process Syst 2007;20."
    ),
    "Rasmussen and Williams 2006": (
        "Rasmussen CE, Williams CKI. Gaussian Processes for Machine Learning. MIT Press, 2006."
    ),
    "Riley et al. 2020": (
        "Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a clinical "
        "prediction model. BMJ 2020;368:m441."
    ),
    "Sullivan et al. 2004": (
        "Sullivan LM, Massaro JM, D'Agostino RB. Presentation of multivariate data for clinical use: the Framingham"
        " Study risk score functions. Stat Med 2004;23:1631–60."
    ),
    "Van Calster et al. 2019": (
        "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles heel of "
        "predictive analytics. BMC Med 2019;17:230."
    ),
    "Varma and Simon 2006": (
        "Varma S, Simon R. Bias in error estimation when using cross-validation for model selection. BMC "
        "Bioinformatics 2006;7:91."
    ),
    "Vickers and Elkin 2006": (
        "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. Med Decis "
        "Making 2006;26:565–74."
    ),
    "Wilson 1927": (
        "Wilson EB. Probable inference, the law of succession, and statistical inference. J Am Stat Assoc "
        "1927;22:209–12."
    ),
    "Yeo and Johnson 2000": (
        "Yeo IK, Johnson RA. A new family of power transformations to improve normality or symmetry. Biometrika "
        "2000;87:954–9."
    ),
    "Youden 1950": "Youden WJ. Index for rating diagnostic tests. Cancer 1950;3:32–5.",
}


def list_cited_references(text: str) -> list[str]:
    return [reference for citation, reference in _REFERENCES.items() if citation in text]

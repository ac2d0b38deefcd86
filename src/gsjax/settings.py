"""Every setting of a run, typed and checked.

A config has one section for each class here: `Train.steps` is `--config.train.steps`. The defaults
below are neutral; `gsjax.recipes` holds the values that the variants use. Amounts that follow the
course of training are shares of `train.steps`, so that one field trades time for accuracy.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Network = Literal["fast_cnn", "small_resnet", "resnet", "paper_cnn", "lenet", "mlp", "linear"]
MethodName = Literal[
    "gscnn",
    "transduction",
    "graph_penalty",
    "supervised",
    "mean_teacher",
    "flexmatch",
    "freematch",
    "softmatch",
]


class Layer(NamedTuple):
    """Values by dotted name, and their origin: `recipe`, `data`, `file` or `override`."""

    origin: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Data:
    """Where the examples come from, and which labels training may see."""

    name: str = ""
    """A data set in `$GSJAX_DATA_DIR` or in TFDS, or `digits`."""
    path: str = ""
    """Your own folder, table or array file. It takes the place of `name`."""
    label_column: str = "label"
    """The column of a table that holds the labels."""
    labels: str = ""
    """A table with the columns `id` and `label`, which labels the items of any source."""
    unlabeled: tuple[str, ...] = ()
    """The labels that mean unlabelled, as in `NA,-1`. With `empty`, every other is a class."""
    columns: tuple[str, ...] = ()
    """What columns of a table are, as in `zip=category,joined=day_first`."""
    num_labeled: NonNegativeInt = 0
    """Keeps this many labels, the same number of each class, and hides the rest. 0 keeps all."""
    labeled_indices: tuple[NonNegativeInt, ...] = ()
    """Keeps the labels of exactly these training rows, in place of `num_labeled`."""
    split: Annotated[int, Field(ge=-1)] = -1
    """One of the data set's standard splits, from 0. With -1, `seed` draws a split."""
    num_validation: NonNegativeInt = 0
    """Sets this many rows with known labels aside, to give `val_error`."""
    imbalance: Annotated[float, Field(ge=1)] = 1.0
    """Thins the unlabelled pool until its first class is this many times its last."""
    label_noise: Share = 0.0
    """Changes this share of the kept labels to another class."""
    pool_test: bool = False
    """Adds the test inputs, without their labels, to the unlabelled pool."""
    shifts: bool = False
    """Adds the eight one-pixel shifts of every image to the unlabelled pool."""
    image_shape: tuple[PositiveInt, ...] = ()
    """Reads flat rows as images of this height, width and channel count."""
    image_size: NonNegativeInt = 0
    """The side that image files, or a backbone's inputs, are resized to. 0 chooses it."""
    crop: bool = False
    """Shows a backbone only the middle of each image, if its own preprocessing does so."""
    class_names: bool = False
    """Lets the classes' names vote through a backbone that reads text, as far as labels agree."""
    descriptions: str = ""
    """A table with the columns `label` and `description`, whose words take the names' place."""
    copies: Literal["keep", "merge"] = "keep"
    """`merge` counts equal items once, and keeps them in one held-out fold."""
    noise_columns: Literal["keep", "drop"] = "keep"
    """`drop` leaves out columns that are unrelated to all others and to the labels."""
    sample: bool = False
    """Trains on a sample of the items if there are more than the run's steps would draw."""
    scaling: Literal["none", "columns", "rows", "auto"] = "none"
    """Gives vectors' columns one spread, or their rows one length, as `auto` does for words."""
    ranks: bool = False
    """With scaled columns, moves the values of skewed ones halfway to their ranks."""
    roots: bool = False
    """With scaled rows, first takes square roots, which suits the words of long documents."""
    components: NonNegativeInt = 0
    """With scaling, projects wider vectors on this many principal components. 0 keeps all."""


@dataclass(frozen=True)
class Model:
    """The network."""

    name: Network = "fast_cnn"
    """`fast_cnn`, `small_resnet`, `resnet` (wide), `paper_cnn`, `lenet`, `mlp` or `linear`."""
    width: PositiveInt = 32
    """Filters in the first layer of `fast_cnn` and both residual networks; 32 gives WRN-28-2's."""
    depth: PositiveInt = 1
    """Hidden layers of `mlp`, or blocks in each stage of `resnet`; 4 gives WRN-28."""
    features: PositiveInt = 64
    """The width of the feature layer, and of `mlp`'s other layers."""
    activation: Literal["relu", "tanh"] = "relu"
    """The nonlinearity of `mlp`. `relu` comes with batch normalisation."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """What convolutions compute in. Weights and losses stay float32."""
    mirrored: bool = False
    """Answers by an image and its mirror image together. It suits training with `augment.flip`."""
    backbone: str = ""
    """A frozen encoder of images or text to train on: a hub name, a local folder, or `none`."""
    rounded: bool = False
    """Lets the backbone multiply in bfloat16, on hardware where that is faster."""


@dataclass(frozen=True)
class Train:
    """The length of a run, and its batches. Batch sizes are totals over all devices."""

    steps: PositiveInt = 1000
    """The number of updates."""
    cpu_steps: NonNegativeInt = 0
    """The default of `steps` under `budget=cpu`, in place of the recipe's. 0 for none."""
    gpu_steps: NonNegativeInt = 0
    """The same under `budget=gpu`."""
    labeled_batch: PositiveInt = 32
    """Labelled rows in a step, or all of them if there are fewer."""
    unlabeled_batch: NonNegativeInt = 96
    """Unlabelled rows in a step."""
    similar_pairs: Share = 0.0
    """Favours one class in each labelled batch, until about this share of pairs match."""
    log_every: PositiveInt = 50
    """Steps between lines of metrics."""
    evaluations: NonNegativeInt = 10
    """How often the error is logged during the run. It never affects training."""
    checkpoint_seconds: Amount = 30.0
    """Saves at the first line of metrics that comes this long after the last save."""
    init_from: str = ""
    """A finished run folder whose weights this run starts from."""


@dataclass(frozen=True)
class Optimizer:
    """How gradients become updates."""

    name: Literal["adam", "muon", "sgd"] = "adam"
    """The update rule. `muon` orthogonalises convolutions' updates, and is Adam elsewhere."""
    learning_rate: Positive = 1e-3
    """The peak rate."""
    schedule: Literal["constant", "cosine"] = "constant"
    """`cosine` warms up over 5% of the run and then falls to zero."""
    momentum: Share = 0.9
    """SGD's momentum, or Adam's β₁."""
    epsilon: Positive = 1e-8
    """Adam's ε."""
    weight_decay: Amount = 0.0
    """Decoupled decay of the kernels, per unit of learning rate."""
    averaging: Share = 0.0
    """Targets and the final model use weights averaged over about this share of the run."""


@dataclass(frozen=True)
class Augment:
    """The arguments of `augment_image` and, in the last two fields, `augment_vector`."""

    shift: Amount = 0.0
    """As a share of the side."""
    rotate: Amount = 0.0
    """In degrees."""
    zoom: Amount = 0.0
    """The logarithm of the scale."""
    shear: Amount = 0.0
    """As a slope."""
    elastic: Amount = 0.0
    """A smooth displacement, as a share of the side."""
    flip: bool = False
    """Mirrors half of the images."""
    nearest: bool = False
    """Warps without interpolation, which would blur."""
    stroke: Amount = 0.0
    """Thickens or thins strokes, in pixels."""
    color: Amount = 0.0
    """Changes brightness, contrast and saturation."""
    cutout: Share = 0.0
    """The side of a blanked square, as a share of the image's."""
    mild: Share = 0.0
    """The share of images left nearly unchanged."""
    noise: Amount = 0.0
    """The deviation of Gaussian noise on a vector."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of a vector's entries that are zeroed."""


@dataclass(frozen=True)
class Loss:
    """The loss on given labels and on targets, the labels that a method makes."""

    name: Literal["softmax", "hinge", "center", "contrastive_center"] = "softmax"
    """The two centre losses are added to softmax cross-entropy."""
    center_weight: Amount = 0.01
    """The weight of a centre loss."""
    unlabeled_weight: Amount = 1.0
    """The weight of the loss on targets: the slides' λ."""
    ramp: Share = 0.0
    """Losses on unlabelled rows grow from zero over this share of the run."""
    threshold: Share = 0.0
    """Targets with a lower probability are not trained on."""


@dataclass(frozen=True)
class Completion:
    """GSCNN's label completion."""

    solver: Literal["gram", "svd", "logistic"] = "gram"
    """See `complete_labels`."""
    shrinkage: Positive = 0.01
    """Soft-impute's shrinkage, as a share of σ₁."""
    iterations: PositiveInt = 8
    """The Gram solver's iterations for a batch."""
    every: PositiveInt = 1
    """The Gram solver runs once in this many steps, and its linear map completes those between."""
    label_weight: Amount = 0.0
    """The logistic solver's λ. 0 chooses it by 10-fold cross-validation, five times in a run."""
    normalize: bool = False
    """Scales features to length 1 for completion and for triplets."""
    temperature: Positive = 0.1
    """Divides the completed scores before a softmax makes them probabilities."""


@dataclass(frozen=True)
class Triplet:
    """GSCNN's triplet loss."""

    weight: Amount = 0.1
    """The paper's γ."""
    margin: Amount = 0.5
    """The paper's α."""


@dataclass(frozen=True)
class Adaptive:
    """The statistics by which FreeMatch and SoftMatch judge a row's confidence."""

    momentum: Share = 0.999
    """How much of the moving averages is kept in each step."""
    fairness: Amount = 0.01
    """The weight of FreeMatch's fairness term."""


@dataclass(frozen=True)
class Graph:
    """A fixed neighbour graph on the inputs."""

    k: PositiveInt = 10
    """Nearest neighbours that each row is linked to."""
    path: str = ""
    """Your own weights W over the training rows, saved by `scipy.sparse.save_npz`."""
    samples: NonNegativeInt = 0
    """Neighbours drawn to vote with each unlabelled row: 0 is TNN, 1 the slides' pairs."""
    images: Literal["pixels", "orientations"] = "pixels"
    """What the graph compares images by. The orientations of their edges suit characters."""
    scout: NonNegativeInt = 0
    """A first network of this many steps adds its features to those, in a run twice as long."""


@dataclass(frozen=True)
class Votes:
    """Who else has a say in a row's target."""

    bank: NonNegativeInt = 0
    """Keeps the features of this many recent rows, among which neighbours are found."""
    k: PositiveInt = 8
    """Neighbours taken from the bank."""
    weight: Share = 0.5
    """Their share of the vote."""
    warm_start: Share = 0.0
    """A first guess at every label votes too, fading out over this share of the run."""
    lasting: bool = False
    """The guess never fades, so the teacher makes no pass. For runs too short to outgrow it."""
    boost: Amount = 0.0
    """Adds this much to the weight of the loss on targets, times the guess's share of the vote."""
    guess: Literal["graph", "means", "near", "tested"] = "graph"
    """Spreads labels or `means` on the graph; `near` less far, and `tested` if labels agree."""


@dataclass(frozen=True)
class Balance:
    """How targets are kept from drifting into a few classes."""

    name: Literal["none", "gradient", "ignore", "soft"] = "none"
    """`gradient` is the slides' ∇bal, `ignore` their ignore-bal."""
    strength: Amount = 1.0
    """The exponent of `soft`, which fades to zero over the run, or the weight of ∇bal's penalty."""
    window: PositiveInt = 25
    """ignore-bal and ∇bal remember this many assignments for each class."""
    accepted_only: bool = False
    """ignore-bal remembers only the assignments that it accepted."""


@dataclass(frozen=True)
class Prior:
    """The class shares that balancing aims at."""

    source: Literal["train", "knn", "test_oracle", "pool"] = "train"
    """p_trn, p_knn, or p_tst, which reads hidden labels and is marked so. `pool` estimates them."""
    shares: tuple[Positive, ...] = ()
    """Your own shares, in the sorted order of the classes. They take the place of `source`."""
    k: PositiveInt = 50
    """For p_knn, each labelled row passes its label on to this many neighbours."""
    smoothing: Amount = 0.0
    """Counts this many more labels in every class, since a few labels give rough shares."""
    class_weight: tuple[str, ...] = ()
    """Multiplies classes' probabilities, as in `fraud=5`. `balanced` divides by their shares."""


@dataclass(frozen=True)
class Blend:
    """The learners that are weighed against each other by held-out labels."""

    learners: tuple[str, ...] = ("network",)
    """`all`, or some of `network`, `mixture`, `class_means`, `linear` and `trees`."""
    network: bool = False
    """Trains the network whatever its weight, as setting any of its fields does."""


@dataclass(frozen=True)
class Holdout:
    """Extra runs that each hide a part of the given labels, and are scored on that part."""

    folds: NonNegativeInt = 0
    """Their number. They calibrate `confidence` and find doubtful labels. 0 for none."""
    length: Positive = 1.0
    """Their steps, as a share of `train.steps`."""
    compare: bool = False
    """Repeats them with labels alone, to tell whether the unlabelled data helped."""


@dataclass(frozen=True)
class Settings:
    """A whole config."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Draws the labelled split, the initial weights, the batches and the augmentation."""
    recipe: Literal["digits", "photos", "tables", "embeddings"] = "digits"
    """The kind of data that the values are for. A config may say `auto`."""
    variant: str = "gscnn"
    """The name after the colon."""
    budget: Literal["cpu", "gpu"] = "cpu"
    """`gpu` gives the image recipes a larger network, larger batches and more steps."""
    method: MethodName = "gscnn"
    """The loss. FixMatch is `transduction` with a threshold, and no neighbours."""
    data: Data = Data()
    model: Model = Model()
    train: Train = Train()
    optimizer: Optimizer = Optimizer()
    augment: Augment = Augment()
    loss: Loss = Loss()
    completion: Completion = Completion()
    triplet: Triplet = Triplet()
    adaptive: Adaptive = Adaptive()
    graph: Graph = Graph()
    votes: Votes = Votes()
    balance: Balance = Balance()
    prior: Prior = Prior()
    blend: Blend = Blend()
    holdout: Holdout = Holdout()
    layers: tuple[Layer, ...] = field(default=(), compare=False, repr=False)
    """No field of a config: where `gsjax.config.resolve` took the values from."""

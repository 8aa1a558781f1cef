# Written by `python -m kmeans_spark.pipeline.stubs`, from the declared options. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from typing_extensions import Self

class _featuresCols_0:
    def getFeaturesCols(self) -> list[str] | None: ...
    def setFeaturesCols(self, value: Iterable[str] | None) -> Self:
        'Columns of numbers or dates, used instead of featuresCol.'

class _categoricalCols_0:
    def getCategoricalCols(self) -> list[str] | None: ...
    def setCategoricalCols(self, value: Iterable[str] | None) -> Self:
        'Columns to one-hot encode, after featuresCols.'

class _featuresCol_0:
    def getFeaturesCol(self) -> str: ...
    def setFeaturesCol(self, value: str | None) -> Self:
        'A Vector or array column.'

class _scaling_0:
    def getScaling(self) -> str: ...
    def setScaling(self, value: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None) -> Self:
        'How columns are scaled; auto tames long tails and gives each column an equal say.'

class _columnWeights_0:
    def getColumnWeights(self) -> dict[str, Any] | None: ...
    def setColumnWeights(self, value: Mapping[str, Any] | None) -> Self:
        'Factors by which to multiply some columns after scaling, for more or less say.'

class _handleInvalid_0:
    def getHandleInvalid(self) -> str: ...
    def setHandleInvalid(self, value: Literal['error', 'skip', 'impute'] | str | None) -> Self:
        'For rows with missing values: fail, leave them unlabelled, or use the training mean.'

class _weightCol_0:
    def getWeightCol(self) -> str | None: ...
    def setWeightCol(self, value: str | None) -> Self:
        'A column of row weights. A row of weight 0 is ignored.'

class _seed_0:
    def getSeed(self) -> int: ...
    def setSeed(self, value: int | None) -> Self:
        'The same data and seed give the same model.'

class _predictionCol_0:
    def getPredictionCol(self) -> str: ...
    def setPredictionCol(self, value: str | None) -> Self:
        'The output column of ids.'

class _distanceCol_0:
    def getDistanceCol(self) -> str | None: ...
    def setDistanceCol(self, value: str | None) -> Self:
        "An output column for the distance to the row's centre."

class _idCol_0:
    def getIdCol(self) -> str | None: ...
    def setIdCol(self, value: str | None) -> Self:
        'A column that identifies rows, by which medoids are named.'

class _pruning_0:
    def getPruning(self) -> str: ...
    def setPruning(self, value: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None) -> Self:
        'How work is skipped. It never changes the result.'

class _k_0:
    def getK(self) -> int: ...
    def setK(self, value: int | None) -> Self:
        'The number of clusters.'

class _distanceMeasure_0:
    def getDistanceMeasure(self) -> str: ...
    def setDistanceMeasure(self, value: Literal['euclidean', 'cosine', 'haversine'] | str | None) -> Self:
        'The distance.'

class _initialCenters_0:
    def getInitialCenters(self) -> Any | None: ...
    def setInitialCenters(self, value: Any | None) -> Self:
        "Starting centres in the input's units, or an earlier model, whose options and ids are kept."

class _maxIter_0:
    def getMaxIter(self) -> int: ...
    def setMaxIter(self, value: int | None) -> Self:
        'The most iterations on all rows.'

class _groupCol_0:
    def getGroupCol(self) -> list[str] | None: ...
    def setGroupCol(self, value: Iterable[str] | None) -> Self:
        'A column, or several, for each of whose values a model of its own is fitted.'

class _p_0:
    def getP(self) -> float: ...
    def setP(self, value: float | None) -> Self:
        'The power of the Minkowski distance, from 1 to inf.'

class _tol_0:
    def getTol(self) -> float: ...
    def setTol(self, value: float | None) -> Self:
        'Stop when moving the centres saves at most this share of the cost, or a tenth of it for a table that the driver holds.'

class _movedTol_0:
    def getMovedTol(self) -> float: ...
    def setMovedTol(self, value: float | None) -> Self:
        'Stop when at most this share of rows changed cluster.'

class _initMode_0:
    def getInitMode(self) -> str | None: ...
    def setInitMode(self, value: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None) -> Self:
        'The seeding. Unless set, k-means|| for loose limits and random for tight ones.'

class _initSteps_0:
    def getInitSteps(self) -> int: ...
    def setInitSteps(self, value: int | None) -> Self:
        'The rounds of k-means||.'

class _oversampling_0:
    def getOversampling(self) -> float: ...
    def setOversampling(self, value: float | None) -> Self:
        'k-means|| draws this many times k rows a round.'

class _refine_0:
    def getRefine(self) -> bool: ...
    def setRefine(self, value: bool | None) -> Self:
        'Improve the seeds by swapping centres. With initialCenters, off unless it is set.'

class _nInit_0:
    def getNInit(self) -> int: ...
    def setNInit(self, value: int | None) -> Self:
        'Restarts, run in shared passes; the best is kept.'

class _minSize_0:
    def getMinSize(self) -> float | None: ...
    def setMinSize(self, value: float | None) -> Self:
        'The fewest rows in a cluster, or with weightCol the least weight; below 1, a share. With neither limit, sizes are equal.'

class _maxSize_0:
    def getMaxSize(self) -> float | None: ...
    def setMaxSize(self, value: float | None) -> Self:
        'The most rows in a cluster, or with weightCol the most weight; below 1, a share.'

class _k_1:
    def getK(self) -> int: ...
    def setK(self, value: int | None) -> Self:
        'The number of leaves.'

class _distanceMeasure_1:
    def getDistanceMeasure(self) -> str: ...
    def setDistanceMeasure(self, value: Literal['euclidean', 'cosine'] | str | None) -> Self:
        'The distance.'

class _minDivisibleClusterSize_0:
    def getMinDivisibleClusterSize(self) -> float: ...
    def setMinDivisibleClusterSize(self, value: float | None) -> Self:
        'The fewest rows in a cluster that may be split; below 1, a share of all rows.'

class _splitBy_0:
    def getSplitBy(self) -> str: ...
    def setSplitBy(self, value: Literal['cost', 'size'] | str | None) -> Self:
        'Split the costliest or the largest cluster.'

class _tol_1:
    def getTol(self) -> float: ...
    def setTol(self, value: float | None) -> Self:
        'A level ends when moving its centres saves at most this share of their cost.'

class _metricName_0:
    def getMetricName(self) -> str: ...
    def setMetricName(self, value: Literal['silhouette', 'classicalSilhouette', 'sse', 'r2', 'calinskiHarabasz', 'daviesBouldin', 'bic', 'ccc', 'ari', 'nmi'] | str | None) -> Self:
        'What `evaluate` returns.'

class _scaling_1:
    def getScaling(self) -> str: ...
    def setScaling(self, value: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None) -> Self:
        "How columns are scaled first: give the estimator's."

class _handleInvalid_1:
    def getHandleInvalid(self) -> str: ...
    def setHandleInvalid(self, value: Literal['error', 'skip'] | str | None) -> Self:
        'For rows that have a prediction but missing features: fail, or leave them out.'

class _distanceMeasure_2:
    def getDistanceMeasure(self) -> str: ...
    def setDistanceMeasure(self, value: Literal['squaredEuclidean', 'cosine'] | str | None) -> Self:
        'With cosine, every measure is taken on the rows at unit length.'

class _seed_1:
    def getSeed(self) -> int: ...
    def setSeed(self, value: int | None) -> Self:
        'The same data and seed give the same sample.'

class _predictionCol_1:
    def getPredictionCol(self) -> str: ...
    def setPredictionCol(self, value: str | None) -> Self:
        "Each row's cluster, of any type."

class _labelCol_0:
    def getLabelCol(self) -> str: ...
    def setLabelCol(self, value: str | None) -> Self:
        "Each row's true class, for ari and nmi."

class _sampleSize_0:
    def getSampleSize(self) -> int: ...
    def setSampleSize(self, value: int | None) -> Self:
        'The most rows in classicalSilhouette.'

class _distanceMeasure_3:
    def getDistanceMeasure(self) -> str: ...
    def setDistanceMeasure(self, value: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None) -> Self:
        'The distance, which also decides the centre.'

class _nearestCol_0:
    def getNearestCol(self) -> str | None: ...
    def setNearestCol(self, value: str | None) -> Self:
        'An output column for the ids of the nearest centres, in order.'

class _nearestDistancesCol_0:
    def getNearestDistancesCol(self) -> str | None: ...
    def setNearestDistancesCol(self, value: str | None) -> Self:
        'An output column for the distances to those centres.'

class _numNearest_0:
    def getNumNearest(self) -> int: ...
    def setNumNearest(self, value: int | None) -> Self:
        'How many centres those columns list, if there are so many.'

class _tol_2:
    def getTol(self) -> float: ...
    def setTol(self, value: float | None) -> Self:
        "Stop when the centres' mean squared move is at most this share of the variance per column within clusters."

class _initMode_1:
    def getInitMode(self) -> str: ...
    def setInitMode(self, value: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None) -> Self:
        'The seeding.'

class _m_0:
    def getM(self) -> float: ...
    def setM(self, value: float | None) -> Self:
        'The fuzzifier. Near 1, clusters are almost hard.'

class _membershipCol_0:
    def getMembershipCol(self) -> str: ...
    def setMembershipCol(self, value: str | None) -> Self:
        "The output column of each row's k memberships."

class _k_2:
    def getK(self) -> int | None: ...
    def setK(self, value: int | None) -> Self:
        'The number of clusters to start from; from the data if not given.'

class _kMax_0:
    def getKMax(self) -> int: ...
    def setKMax(self, value: int | None) -> Self:
        'The most clusters.'

class _maxStd_0:
    def getMaxStd(self) -> float | None: ...
    def setMaxStd(self, value: float | None) -> Self:
        "Split a cluster in which a column's standard deviation is above this; from the data if not given."

class _mergeDistance_0:
    def getMergeDistance(self) -> float | None: ...
    def setMergeDistance(self, value: float | None) -> Self:
        'Merge centres that are closer than this; from the data if not given.'

class _minClusterSize_0:
    def getMinClusterSize(self) -> int | None: ...
    def setMinClusterSize(self, value: int | None) -> Self:
        'Discard clusters of fewer rows; from the data if not given.'

class _maxRounds_0:
    def getMaxRounds(self) -> int: ...
    def setMaxRounds(self, value: int | None) -> Self:
        'After this many rounds, clusters only merge or are discarded.'

class _trim_0:
    def getTrim(self) -> float: ...
    def setTrim(self, value: float | None) -> Self:
        'The share of rows, by weight, that is farthest and is left out of the centres.'

class _outlierCol_0:
    def getOutlierCol(self) -> str: ...
    def setOutlierCol(self, value: str | None) -> Self:
        'With trim, the output column that flags rows beyond the cut.'

class _minClusterSize_1:
    def getMinClusterSize(self) -> int: ...
    def setMinClusterSize(self, value: int | None) -> Self:
        'Drop clusters of fewer rows; their centres move to any groups that lack one.'

class _mergeDistance_1:
    def getMergeDistance(self) -> float: ...
    def setMergeDistance(self, value: float | None) -> Self:
        'Join clusters whose centres are closer than this after scaling, and settle again.'

class _effort_0:
    def getEffort(self) -> str: ...
    def setEffort(self, value: Literal['low', 'medium', 'high'] | str | None) -> Self:
        'For many centres on wide rows: how much time to spend on a lower cost.'

class _numProbes_0:
    def getNumProbes(self) -> int: ...
    def setNumProbes(self, value: int | None) -> Self:
        'Label a row from only so many of the nearest cells of centres, which is faster but not exact; 0 searches all.'

class _solver_0:
    def getSolver(self) -> str: ...
    def setSolver(self, value: Literal['auto', 'row', 'block'] | str | None) -> Self:
        'Accepted as in MLlib; no effect.'

class _intermediateStorageLevel_0:
    def getIntermediateStorageLevel(self) -> str: ...
    def setIntermediateStorageLevel(self, value: str | None) -> Self:
        'Accepted as in MLlib; no effect.'

class _maxBlockSizeInMB_0:
    def getMaxBlockSizeInMB(self) -> float: ...
    def setMaxBlockSizeInMB(self, value: float | None) -> Self:
        'Accepted as in MLlib; no effect.'

class _kernel_0:
    def getKernel(self) -> str: ...
    def setKernel(self, value: Literal['rbf', 'polynomial'] | str | None) -> Self:
        'The kernel.'

class _bandwidth_0:
    def getBandwidth(self) -> float | None: ...
    def setBandwidth(self, value: float | None) -> Self:
        "The kernel's length scale, after scaling. Chosen from the data if not given."

class _degree_0:
    def getDegree(self) -> int: ...
    def setDegree(self, value: int | None) -> Self:
        "The polynomial's degree."

class _coef0_0:
    def getCoef0(self) -> float: ...
    def setCoef0(self, value: float | None) -> Self:
        "The polynomial's constant."

class _normalized_0:
    def getNormalized(self) -> bool: ...
    def setNormalized(self, value: bool | None) -> Self:
        "Divide the kernel by the rows' degrees, which gives spectral clustering. Only rbf."

class _numLandmarks_0:
    def getNumLandmarks(self) -> int: ...
    def setNumLandmarks(self, value: int | None) -> Self:
        'The points that the kernel is computed against. Unless set, at least 4 k.'

class _rank_0:
    def getRank(self) -> int | None: ...
    def setRank(self, value: int | None) -> Self:
        'The directions of feature space to keep, when not normalized. If not given, all when every row is a landmark, and else the larger of 64 and 4 k.'

class _targetDistortion_0:
    def getTargetDistortion(self) -> float | None: ...
    def setTargetDistortion(self, value: float | None) -> Self:
        'Stop doubling once the mean cost of a row is at most this. Then k is a limit, 4,096 if not given.'

class _perturbation_0:
    def getPerturbation(self) -> float: ...
    def setPerturbation(self, value: float | None) -> Self:
        'A new centre starts this share of the way from its twin to one of their rows.'

class _k_3:
    def getK(self) -> int | None: ...
    def setK(self, value: int | None) -> Self:
        "The number of groups. Without it or mergeDistance, the tree's largest gap decides."

class _tol_3:
    def getTol(self) -> float: ...
    def setTol(self, value: float | None) -> Self:
        'As for k-means. Cells only have to cover the data, so it is looser.'

class _mergeDistance_2:
    def getMergeDistance(self) -> float | None: ...
    def setMergeDistance(self, value: float | None) -> Self:
        'Join cells whose centres are at most this far apart, after scaling; instead of k.'

class _minClusterSize_2:
    def getMinClusterSize(self) -> float | None: ...
    def setMinClusterSize(self, value: float | None) -> Self:
        'A group of less weight joins its nearest cell; 0 gives plain single link. If not given: 2% of an average group with k, 0 with mergeDistance, and else 0.5% of all.'

class _numCells_0:
    def getNumCells(self) -> int: ...
    def setNumCells(self, value: int | None) -> Self:
        'The number of small clusters to link. Unless set, at least 10 k.'

class _cellCol_0:
    def getCellCol(self) -> str | None: ...
    def setCellCol(self, value: str | None) -> Self:
        "An output column for the row's cell."

class _k_4:
    def getK(self) -> int: ...
    def setK(self, value: int | None) -> Self:
        'The number of models.'

class _scaling_2:
    def getScaling(self) -> str: ...
    def setScaling(self, value: Literal['none'] | str | None) -> Self:
        'Symbols have no scale.'

class _handleInvalid_2:
    def getHandleInvalid(self) -> str: ...
    def setHandleInvalid(self, value: Literal['error', 'skip'] | str | None) -> Self:
        'For null and empty sequences: fail, or leave them unlabelled.'

class _tol_4:
    def getTol(self) -> float: ...
    def setTol(self, value: float | None) -> Self:
        "Stop when no model's refit gains more log-likelihood than this, per symbol."

class _numStates_0:
    def getNumStates(self) -> int: ...
    def setNumStates(self, value: int | None) -> Self:
        'The hidden states of each model.'

class _symbolSeparator_0:
    def getSymbolSeparator(self) -> str | None: ...
    def setSymbolSeparator(self, value: str | None) -> Self:
        'What separates the symbols in a text column. Without it, each character is a symbol.'

class _maxSymbols_0:
    def getMaxSymbols(self) -> int: ...
    def setMaxSymbols(self, value: int | None) -> Self:
        'The alphabet keeps this many of the commonest symbols; the others count as unseen.'

class _nInit_1:
    def getNInit(self) -> int: ...
    def setNInit(self, value: int | None) -> Self:
        'The first partitions to try on a sample; the best is kept.'

class _logLikelihoodCol_0:
    def getLogLikelihoodCol(self) -> str | None: ...
    def setLogLikelihoodCol(self, value: str | None) -> Self:
        'An output column for the log-likelihood under every model.'

class _stiffness_0:
    def getStiffness(self) -> float | None: ...
    def setStiffness(self, value: float | None) -> Self:
        'Probabilities go as exp(-stiffness * cost): 1 / (2 * variance) for Gaussians. Estimated unless it is set.'

class _probabilityCol_0:
    def getProbabilityCol(self) -> str: ...
    def setProbabilityCol(self, value: str | None) -> Self:
        "The output column of each row's k probabilities."

class _distanceMeasure_4:
    def getDistanceMeasure(self) -> str: ...
    def setDistanceMeasure(self, value: Literal['euclidean'] | str | None) -> Self:
        "A stream's centres are running means."

class _decayFactor_0:
    def getDecayFactor(self) -> float: ...
    def setDecayFactor(self, value: float | None) -> Self:
        'The share of its weight that the past keeps in each unit of time.'

class _halfLife_0:
    def getHalfLife(self) -> float | None: ...
    def setHalfLife(self, value: float | None) -> Self:
        'The time in which the past loses half its weight; instead of decayFactor.'

class _timeUnit_0:
    def getTimeUnit(self) -> str: ...
    def setTimeUnit(self, value: Literal['batches', 'points'] | str | None) -> Self:
        'What time is counted in.'

class _initialWeights_0:
    def getInitialWeights(self) -> Any | None: ...
    def setInitialWeights(self, value: Any | None) -> Self:
        'The weight of the past at each of the initialCenters.'

class _kMin_0:
    def getKMin(self) -> int: ...
    def setKMin(self, value: int | None) -> Self:
        'The fewest clusters.'

class Clusterer:
    def getFeaturesCols(self) -> list[str] | None: ...
    def setFeaturesCols(self, value: Iterable[str] | None) -> Self:
        'Columns of numbers or dates, used instead of featuresCol.'
    def getCategoricalCols(self) -> list[str] | None: ...
    def setCategoricalCols(self, value: Iterable[str] | None) -> Self:
        'Columns to one-hot encode, after featuresCols.'
    def getFeaturesCol(self) -> str: ...
    def setFeaturesCol(self, value: str | None) -> Self:
        'A Vector or array column.'
    def getScaling(self) -> str: ...
    def setScaling(self, value: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None) -> Self:
        'How columns are scaled; auto tames long tails and gives each column an equal say.'
    def getColumnWeights(self) -> dict[str, Any] | None: ...
    def setColumnWeights(self, value: Mapping[str, Any] | None) -> Self:
        'Factors by which to multiply some columns after scaling, for more or less say.'
    def getHandleInvalid(self) -> str: ...
    def setHandleInvalid(self, value: Literal['error', 'skip', 'impute'] | str | None) -> Self:
        'For rows with missing values: fail, leave them unlabelled, or use the training mean.'
    def getWeightCol(self) -> str | None: ...
    def setWeightCol(self, value: str | None) -> Self:
        'A column of row weights. A row of weight 0 is ignored.'
    def getSeed(self) -> int: ...
    def setSeed(self, value: int | None) -> Self:
        'The same data and seed give the same model.'
    def getPredictionCol(self) -> str: ...
    def setPredictionCol(self, value: str | None) -> Self:
        'The output column of ids.'
    def getDistanceCol(self) -> str | None: ...
    def setDistanceCol(self, value: str | None) -> Self:
        "An output column for the distance to the row's centre."
    def getIdCol(self) -> str | None: ...
    def setIdCol(self, value: str | None) -> Self:
        'A column that identifies rows, by which medoids are named.'
    def getPruning(self) -> str: ...
    def setPruning(self, value: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None) -> Self:
        'How work is skipped. It never changes the result.'

class ClusterModel:
    def getFeaturesCols(self) -> list[str] | None: ...
    def setFeaturesCols(self, value: Iterable[str] | None) -> Self:
        'Columns of numbers or dates, used instead of featuresCol.'
    def getCategoricalCols(self) -> list[str] | None: ...
    def setCategoricalCols(self, value: Iterable[str] | None) -> Self:
        'Columns to one-hot encode, after featuresCols.'
    def getFeaturesCol(self) -> str: ...
    def setFeaturesCol(self, value: str | None) -> Self:
        'A Vector or array column.'
    def getScaling(self) -> str: ...
    def setScaling(self, value: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None) -> Self:
        'How columns are scaled; auto tames long tails and gives each column an equal say.'
    def getColumnWeights(self) -> dict[str, Any] | None: ...
    def setColumnWeights(self, value: Mapping[str, Any] | None) -> Self:
        'Factors by which to multiply some columns after scaling, for more or less say.'
    def getHandleInvalid(self) -> str: ...
    def setHandleInvalid(self, value: Literal['error', 'skip', 'impute'] | str | None) -> Self:
        'For rows with missing values: fail, leave them unlabelled, or use the training mean.'
    def getWeightCol(self) -> str | None: ...
    def setWeightCol(self, value: str | None) -> Self:
        'A column of row weights. A row of weight 0 is ignored.'
    def getSeed(self) -> int: ...
    def setSeed(self, value: int | None) -> Self:
        'The same data and seed give the same model.'
    def getPredictionCol(self) -> str: ...
    def setPredictionCol(self, value: str | None) -> Self:
        'The output column of ids.'
    def getDistanceCol(self) -> str | None: ...
    def setDistanceCol(self, value: str | None) -> Self:
        "An output column for the distance to the row's centre."
    def getIdCol(self) -> str | None: ...
    def setIdCol(self, value: str | None) -> Self:
        'A column that identifies rows, by which medoids are named.'
    def getPruning(self) -> str: ...
    def setPruning(self, value: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None) -> Self:
        'How work is skipped. It never changes the result.'

class BalancedKMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_0, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _groupCol_0, _idCol_0, _pruning_0, _p_0, _tol_0, _movedTol_0, _initMode_0, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _minSize_0, _maxSize_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'cosine', 'haversine'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        groupCol: Iterable[str] | None = None,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.0005,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = None,
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        minSize: float | None = None,
        maxSize: float | None = None,
    ) -> None: ...

class BalancedKMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _groupCol_0, _idCol_0, _pruning_0, _p_0, _tol_0, _movedTol_0, _initMode_0, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _minSize_0, _maxSize_0):
    ...

class BisectingKMeans(_k_1, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_1, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _minDivisibleClusterSize_0, _splitBy_0, _tol_1):
    def __init__(
        self,
        *,
        k: int | None = 4,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'cosine'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        minDivisibleClusterSize: float | None = 1.0,
        splitBy: Literal['cost', 'size'] | str | None = 'cost',
        tol: float | None = 1e-05,
    ) -> None: ...

class BisectingKMeansModel(_k_1, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_1, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _minDivisibleClusterSize_0, _splitBy_0, _tol_1):
    ...

class ClusteringEvaluator(_metricName_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_1, _handleInvalid_1, _distanceMeasure_2, _weightCol_0, _seed_1, _predictionCol_1, _labelCol_0, _sampleSize_0):
    def __init__(
        self,
        *,
        metricName: Literal['silhouette', 'classicalSilhouette', 'sse', 'r2', 'calinskiHarabasz', 'daviesBouldin', 'bic', 'ccc', 'ari', 'nmi'] | str | None = 'silhouette',
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        handleInvalid: Literal['error', 'skip'] | str | None = 'error',
        distanceMeasure: Literal['squaredEuclidean', 'cosine'] | str | None = 'squaredEuclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        labelCol: str | None = 'label',
        sampleSize: int | None = 10000,
    ) -> None: ...

class FuzzyCMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _m_0, _membershipCol_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        nearestCol: str | None = None,
        nearestDistancesCol: str | None = None,
        numNearest: int | None = 2,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 1e-07,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        m: float | None = 2.0,
        membershipCol: str | None = 'membership',
    ) -> None: ...

class FuzzyCMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _m_0, _membershipCol_0):
    ...

class ISODATA(_k_2, _kMax_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0, _maxStd_0, _mergeDistance_0, _minClusterSize_0, _maxRounds_0):
    def __init__(
        self,
        *,
        k: int | None = None,
        kMax: int | None = 100,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        maxStd: float | None = None,
        mergeDistance: float | None = None,
        minClusterSize: int | None = None,
        maxRounds: int | None = 50,
    ) -> None: ...

class ISODATAModel(_k_2, _kMax_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0, _maxStd_0, _mergeDistance_0, _minClusterSize_0, _maxRounds_0):
    ...

class KMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _groupCol_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _trim_0, _outlierCol_0, _minClusterSize_1, _mergeDistance_1, _effort_0, _numProbes_0, _solver_0, _intermediateStorageLevel_0, _maxBlockSizeInMB_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        groupCol: Iterable[str] | None = None,
        nearestCol: str | None = None,
        nearestDistancesCol: str | None = None,
        numNearest: int | None = 2,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        trim: float | None = 0.0,
        outlierCol: str | None = 'outlier',
        minClusterSize: int | None = 0,
        mergeDistance: float | None = 0.0,
        effort: Literal['low', 'medium', 'high'] | str | None = 'medium',
        numProbes: int | None = 0,
        solver: Literal['auto', 'row', 'block'] | str | None = 'auto',
        intermediateStorageLevel: str | None = 'MEMORY_AND_DISK',
        maxBlockSizeInMB: float | None = 0.0,
    ) -> None: ...

class KMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _groupCol_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _trim_0, _outlierCol_0, _minClusterSize_1, _mergeDistance_1, _effort_0, _numProbes_0, _solver_0, _intermediateStorageLevel_0, _maxBlockSizeInMB_0):
    ...

class KMedoids(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        nearestCol: str | None = None,
        nearestDistancesCol: str | None = None,
        numNearest: int | None = 2,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
    ) -> None: ...

class KMedoidsModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0):
    ...

class KernelKMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _kernel_0, _bandwidth_0, _degree_0, _coef0_0, _normalized_0, _numLandmarks_0, _rank_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        kernel: Literal['rbf', 'polynomial'] | str | None = 'rbf',
        bandwidth: float | None = None,
        degree: int | None = 3,
        coef0: float | None = 1.0,
        normalized: bool | None = True,
        numLandmarks: int | None = 500,
        rank: int | None = None,
    ) -> None: ...

class KernelKMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _kernel_0, _bandwidth_0, _degree_0, _coef0_0, _normalized_0, _numLandmarks_0, _rank_0):
    ...

class LBG(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _targetDistortion_0, _perturbation_0, _refine_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        targetDistortion: float | None = None,
        perturbation: float | None = 0.01,
        refine: bool | None = True,
    ) -> None: ...

class LBGModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _targetDistortion_0, _perturbation_0, _refine_0):
    ...

class LinkedKMeans(_k_3, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_3, _movedTol_0, _mergeDistance_2, _minClusterSize_2, _numCells_0, _cellCol_0):
    def __init__(
        self,
        *,
        k: int | None = None,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.05,
        movedTol: float | None = 0.0,
        mergeDistance: float | None = None,
        minClusterSize: float | None = None,
        numCells: int | None = 500,
        cellCol: str | None = None,
    ) -> None: ...

class LinkedKMeansModel(_k_3, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_3, _movedTol_0, _mergeDistance_2, _minClusterSize_2, _numCells_0, _cellCol_0):
    ...

class SequenceKMeans(_k_4, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_2, _columnWeights_0, _handleInvalid_2, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_4, _movedTol_0, _numStates_0, _symbolSeparator_0, _maxSymbols_0, _nInit_1, _logLikelihoodCol_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip'] | str | None = 'error',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        tol: float | None = 1e-05,
        movedTol: float | None = 0.0,
        numStates: int | None = 4,
        symbolSeparator: str | None = None,
        maxSymbols: int | None = 10000,
        nInit: int | None = 4,
        logLikelihoodCol: str | None = None,
    ) -> None: ...

class SequenceKMeansModel(_k_4, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_2, _columnWeights_0, _handleInvalid_2, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_4, _movedTol_0, _numStates_0, _symbolSeparator_0, _maxSymbols_0, _nInit_1, _logLikelihoodCol_0):
    ...

class SoftKMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _stiffness_0, _probabilityCol_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean', 'generalized-i', 'kl', 'itakura-saito', 'cosine', 'haversine', 'chebyshev', 'manhattan', 'minkowski'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        nearestCol: str | None = None,
        nearestDistancesCol: str | None = None,
        numNearest: int | None = 2,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 1e-07,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        stiffness: float | None = None,
        probabilityCol: str | None = 'probability',
    ) -> None: ...

class SoftKMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_3, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _nearestCol_0, _nearestDistancesCol_0, _numNearest_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _stiffness_0, _probabilityCol_0):
    ...

class StreamingKMeans(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_4, _weightCol_0, _seed_0, _initialCenters_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _decayFactor_0, _halfLife_0, _timeUnit_0, _initialWeights_0):
    def __init__(
        self,
        *,
        k: int | None = 2,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        distanceMeasure: Literal['euclidean'] | str | None = 'euclidean',
        weightCol: str | None = None,
        seed: int | None = 0,
        initialCenters: Any | None = None,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        p: float | None = 2.0,
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
        initMode: Literal['k-means||', 'k-means++', 'random', 'subsample', 'perturb'] | str | None = 'k-means||',
        initSteps: int | None = 5,
        oversampling: float | None = 2.0,
        refine: bool | None = True,
        nInit: int | None = 1,
        decayFactor: float | None = 1.0,
        halfLife: float | None = None,
        timeUnit: Literal['batches', 'points'] | str | None = 'batches',
        initialWeights: Any | None = None,
    ) -> None: ...

class StreamingKMeansModel(_k_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _distanceMeasure_4, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _p_0, _tol_2, _movedTol_0, _initMode_1, _initSteps_0, _oversampling_0, _refine_0, _nInit_0, _decayFactor_0, _halfLife_0, _timeUnit_0):
    ...

class XMeans(_kMax_0, _kMin_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0):
    def __init__(
        self,
        *,
        kMax: int | None = 100,
        kMin: int | None = 1,
        featuresCols: Iterable[str] | None = None,
        categoricalCols: Iterable[str] | None = None,
        featuresCol: str | None = 'features',
        scaling: Literal['none', 'auto', 'standard', 'minmax', 'whiten'] | str | None = 'none',
        columnWeights: Mapping[str, Any] | None = None,
        handleInvalid: Literal['error', 'skip', 'impute'] | str | None = 'error',
        weightCol: str | None = None,
        seed: int | None = 0,
        predictionCol: str | None = 'prediction',
        distanceCol: str | None = None,
        maxIter: int | None = 300,
        idCol: str | None = None,
        pruning: Literal['auto', 'none', 'hamerly', 'movers', 'kdtree', 'int8'] | str | None = 'auto',
        tol: float | None = 0.0001,
        movedTol: float | None = 0.0,
    ) -> None: ...

class XMeansModel(_kMax_0, _kMin_0, _featuresCols_0, _categoricalCols_0, _featuresCol_0, _scaling_0, _columnWeights_0, _handleInvalid_0, _weightCol_0, _seed_0, _predictionCol_0, _distanceCol_0, _maxIter_0, _idCol_0, _pruning_0, _tol_2, _movedTol_0):
    ...

"""The cases of features.py in `nn`: each kind of layer, as a module and as a function."""


def vectors(torch, size):
    nn, (n, d) = torch.nn, [(6, 10), (120, 200), (1200, 200)][size]
    x, y = torch.randn(n, d, requires_grad=True), torch.randn(n, d)
    chances, labels = torch.rand(n, d), torch.randint(d, (n,))
    p = (0.98 * torch.rand(n, d) + 0.01).requires_grad_()
    few, digits = torch.randn(n, 10, requires_grad=True), torch.randint(10, (n,))
    linear, relu, gelu, prelu = nn.Linear(d, d // 2), nn.ReLU(), nn.GELU(), nn.PReLU()
    criterion, dropout = nn.CrossEntropyLoss(), nn.Dropout(0.2)
    return locals()


def images(torch, size):
    nn, (n, c, side) = torch.nn, [(2, 4, 6), (24, 16, 14), (60, 32, 20)][size]
    x = torch.randn(n, c, side, side, requires_grad=True)
    photos = torch.randn(n, 3, 2 * side, 2 * side)
    signal = torch.randn(n, c, side * side, requires_grad=True)
    volume = torch.randn(n // 2, c // 2, side // 2, side, side, requires_grad=True)
    w = torch.randn(c, c, 3, 3, requires_grad=True)
    conv, first = nn.Conv2d(c, 2 * c, 3, padding=1), nn.Conv2d(3, c, 5)
    strided, pointwise = nn.Conv2d(c, 2 * c, 3, 2, 1), nn.Conv2d(c, 2 * c, 1)
    depthwise, grouped = nn.Conv2d(c, c, 3, padding=1, groups=c), nn.Conv2d(c, c, 3, groups=2)
    transposed = nn.ConvTranspose2d(c, c // 2, 4, 2, 1)
    conv1d, conv3d = nn.Conv1d(c, c, 5, padding=2), nn.Conv3d(c // 2, c // 2, 3, padding=1)
    max_pool, upsample = nn.MaxPool2d(2), nn.Upsample(scale_factor=2)
    batch_norm, frozen_norm = nn.BatchNorm2d(c), nn.BatchNorm2d(c).eval()
    group_norm, instance_norm = nn.GroupNorm(2, c), nn.InstanceNorm2d(c)
    return locals()


def sequences(torch, size):
    nn, (n, steps, d) = torch.nn, [(2, 5, 8), (16, 24, 48), (40, 48, 96)][size]
    x, row = torch.randn(n, steps, d, requires_grad=True), torch.randn(n, d, requires_grad=True)
    tokens, heads = torch.randint(20 * d, (n, steps)), torch.randn(n, 4, steps, d // 4)
    heads, lengths = heads.requires_grad_(), torch.randint(1, steps + 1, (n,))
    packed = nn.utils.rnn.pack_padded_sequence(x.detach(), lengths, True, enforce_sorted=False)
    embedding, bag = nn.Embedding(20 * d, d), nn.EmbeddingBag(20 * d, d)
    layer_norm, rms_norm, batch_norm = nn.LayerNorm(d), nn.RMSNorm(d), nn.BatchNorm1d(d)
    rnn, gru, lstm = (kind(d, d, batch_first=True) for kind in (nn.RNN, nn.GRU, nn.LSTM))
    deep_lstm = nn.LSTM(d, d // 2, 2, batch_first=True, bidirectional=True)
    gru_cell, lstm_cell = nn.GRUCell(d, d), nn.LSTMCell(d, d)
    attention = nn.MultiheadAttention(d, 4, batch_first=True)
    encoder = nn.TransformerEncoderLayer(d, 4, 4 * d, batch_first=True)
    decoder = nn.TransformerDecoderLayer(d, 4, 2 * d, 0.0, "gelu", batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(steps)
    return locals()


def gradients(torch, size):
    nn, width = torch.nn, [8, 150, 500][size]
    model = nn.Sequential(*[nn.Linear(width, width) for _ in range(4)])
    model(torch.randn(16, width)).sum().backward()
    return locals()


def _calls(modules, argument):
    return [f"{name}({argument})" for name in modules.split()]


FAMILIES = {
    "activations": (
        vectors,
        [
            *_calls("linear relu gelu prelu dropout F.leaky_relu F.elu F.silu F.softplus", "x"),
            *_calls("F.mish F.hardswish F.relu6 F.logsigmoid F.glu", "x"),
            *_calls("F.softmax F.log_softmax", "x, 1"),
            "F.gelu(x, approximate='tanh')",
        ],
    ),
    "losses": (
        vectors,
        [
            *_calls("F.mse_loss F.l1_loss F.smooth_l1_loss", "x, y"),
            *_calls("criterion F.nll_loss", "x, labels"),
            *_calls("F.binary_cross_entropy_with_logits F.cross_entropy", "x, chances"),
            "F.cross_entropy(few, digits)",
            "F.cross_entropy(x, labels, label_smoothing=0.1)",
            "F.binary_cross_entropy(p, chances)",
            "F.kl_div(x, chances, reduction='batchmean')",
        ],
    ),
    "convolution": (
        images,
        [
            *_calls("conv strided pointwise depthwise grouped transposed", "x"),
            *["first(photos)", "F.conv2d(x, w)", "conv1d(signal)", "conv3d(volume)"],
        ],
    ),
    "pooling": (
        images,
        [
            "max_pool(x)",
            "F.max_pool2d(x, 3, 2, 1)",
            "F.max_pool1d(signal, 2)",
            "F.avg_pool2d(x, 2)",
            "F.adaptive_avg_pool2d(x, 1)",
            "F.adaptive_max_pool1d(signal, 1)",
            "upsample(x)",
            "F.interpolate(x, scale_factor=2, mode='bilinear')",
            "F.pad(x, (1, 1, 1, 1))",
        ],
    ),
    "image norms": (
        images,
        _calls("batch_norm frozen_norm group_norm instance_norm F.dropout2d", "x"),
    ),
    "vector norms": (
        sequences,
        [
            *_calls("layer_norm rms_norm", "x"),
            *["F.layer_norm(x, (d,))", "batch_norm(row)", "F.normalize(x, dim=-1)"],
        ],
    ),
    "embeddings": (sequences, _calls("embedding bag F.one_hot", "tokens")),
    "recurrent": (
        sequences,
        [
            *_calls("rnn gru lstm deep_lstm", "x"),
            *_calls("gru_cell lstm_cell", "row"),
            "lstm(packed)[0].data",
        ],
    ),
    "attention": (
        sequences,
        [
            "F.scaled_dot_product_attention(heads, heads, heads)",
            "F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)",
            "attention(x, x, x)",
            "attention(x, x, x, attn_mask=mask, need_weights=False)",
            "encoder(x)",
            "decoder(x, x, mask)",
        ],
    ),
    "clipping": (
        gradients,
        [
            "nn.utils.clip_grad_norm_(model.parameters(), 1.0)",
            "nn.utils.clip_grad_value_(model.parameters(), 1.0)",
        ],
    ),
}
